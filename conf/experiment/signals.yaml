# @package _global_
# The strongest of three signals, against a threshold that 2% of humans pass
defaults:
  - override /features: signals
  - override /head: threshold
head:
  target_fpr: 0.02
