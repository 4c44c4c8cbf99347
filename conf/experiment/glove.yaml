# @package _global_
# Wei (2024): GloVe with SIF, and an MLP
defaults:
  - override /features: glove
  - override /head: mlp
normalise: false
