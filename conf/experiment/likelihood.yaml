# @package _global_
# Zero-shot: the mean log-probability of the tokens
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [log_likelihood]
