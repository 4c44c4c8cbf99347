# @package _global_
# A frozen BERT under an MLP
defaults:
  - override /features: encoder
  - override /head: mlp
