# @package _global_
# Zero-shot: likelihood over the spread of its entropy at five scales (Xu et al., 2025)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [lastde]
