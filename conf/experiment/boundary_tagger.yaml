# @package _global_
# Subtask C: a fine-tuned token classifier
defaults:
  - override /features: text
  - override /head: tagger
