# @package _global_
# Zero-shot: the share of tokens among the top ten (Gehrmann et al., 2019)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [gltr]
