# @package _global_
# For several generators
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: vote
  members:
    - attribution
    - best_gpu/encoder seed=1
    - best_gpu/encoder seed=2
    - best_gpu/encoder seed=3
  weights: [3, 1, 1, 1]
