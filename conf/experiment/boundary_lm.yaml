# @package _global_
# Subtask C: a learnt test for a change in the statistics of a pair of language models
defaults:
  - override /features: token_terms
  - override /head: change_point
