# @package _global_
# Zero-shot: the surprise of the text and of the likeliest tokens, over cross-entropy (Zhu et al., 2025)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [dna_detectllm]
