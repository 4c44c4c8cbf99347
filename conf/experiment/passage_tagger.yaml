# @package _global_
# An encoder that scores each token of a text of any length, and marks a machine's passages
defaults:
  - override /features: text
  - override /head: passage_tagger
