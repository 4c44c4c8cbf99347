# @package _global_
# Wei (2024): Sentence-BERT beside GloVe, and an MLP
defaults:
  - override /features: [sbert, glove]
  - override /head: mlp
normalise: false
