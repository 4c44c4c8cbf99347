# @package _global_
# Zero-shot: the log-likelihood ratio of an instruction-tuned model and its base (IRM, 2026)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [irm]
