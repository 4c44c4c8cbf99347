# @package _global_
# Zero-shot: the trace that sampling at a low temperature leaves (Kempton et al., 2025)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [temptest]
