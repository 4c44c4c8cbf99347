# @package _global_
# RADAR's adversarial training: a detector and a paraphraser, in turns
defaults:
  - override /features: text
  - override /head: radar
