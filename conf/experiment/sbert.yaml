# @package _global_
# Wei (2024): Sentence-BERT, and an MLP
defaults:
  - override /features: sbert
  - override /head: mlp
normalise: false
