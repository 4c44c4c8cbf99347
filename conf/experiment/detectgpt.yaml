# @package _global_
# Zero-shot: curvature under T5's rewordings (Mitchell et al., 2023); slow
defaults:
  - override /features: detectgpt
  - override /head: threshold
