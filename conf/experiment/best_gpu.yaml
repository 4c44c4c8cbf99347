# @package _global_
# Like `best`, with Falcon-7B and large encoders under three seeds, for GPUs with 40 GB
defaults:
  - /lm@lm: falcon_7b
  - best
  - _self_
ensemble:
  members: [best_gpu/a, best_gpu/b, best_gpu/c]
