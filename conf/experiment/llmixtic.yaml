# @package _global_
# A Transformer over per-token statistics, as the winner of subtask A had
defaults:
  - override /features: token_statistics
  - override /head: llmixtic
