# @package _global_
# Zero-shot: the mean entropy of the predictions
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [entropy]
