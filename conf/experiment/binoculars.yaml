# @package _global_
# Zero-shot: perplexity over the cross-perplexity of two models (Hans et al., 2024)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [binoculars]
