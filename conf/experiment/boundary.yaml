# @package _global_
# Subtask C: boundary_tagger on text like the training texts, and boundary_lm on any other
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: fallback
  members: [boundary_tagger, boundary_lm]
