# @package _global_
# The encoder of `general` alone: it reads a whole text, and marks a machine's passages
defaults:
  - override /features: text
  - override /head: passage_tagger
calibration:
  method: percentile
  held_out: 0.2
