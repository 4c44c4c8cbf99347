# @package _global_
# Wei (2024): N-gram next-word embeddings, and an MLP
defaults:
  - override /features: ngram
  - override /head: mlp
normalise: false
