# @package _global_
# For boundaries
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: vote
  members:
    - boundary_lm
    - best_gpu/tagger seed=1
    - best_gpu/tagger seed=2
    - best_gpu/tagger seed=3
  weights: [1, 1, 1, 1]
