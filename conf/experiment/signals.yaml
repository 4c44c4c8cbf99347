# @package _global_
# The highest of three fixed scores, with a threshold that flags 2% of human texts
defaults:
  - override /features: signals
  - override /head: threshold
head:
  target_fpr: 0.02
