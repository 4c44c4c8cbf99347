# @package _global_
# Zero-shot: log-likelihood over log-rank (Su et al., 2023)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [lrr]
