# @package _global_
# Marks a machine's passages by a language model's statistics alone
defaults:
  - override /features: local_terms
  - override /head: local_tagger
