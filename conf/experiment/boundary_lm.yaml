# @package _global_
# Subtask C: a light tagger on a language model's statistics
defaults:
  - override /features: token_statistics
  - override /head: light_tagger
token_statistics:
  models: [HuggingFaceTB/SmolLM2-135M]
  stride: 192
