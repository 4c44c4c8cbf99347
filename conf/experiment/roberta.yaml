# @package _global_
# Wei (2024) and the organisers' baseline: fine-tuned RoBERTa
defaults:
  - override /features: text
  - override /head: transformer
normalise: false
