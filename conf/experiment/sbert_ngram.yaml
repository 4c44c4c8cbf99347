# @package _global_
# Wei (2024): Sentence-BERT beside N-gram embeddings, and an MLP
defaults:
  - override /features: [sbert, ngram]
  - override /head: mlp
normalise: false
