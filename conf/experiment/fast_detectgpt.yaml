# @package _global_
# Zero-shot: conditional probability curvature (Bao et al., 2024)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [fast_detectgpt]
