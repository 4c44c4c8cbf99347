# @package _global_
# Subtask C: the vote of boundary_tagger and boundary_lm
defaults:
  - vote
  - _self_
ensemble:
  members: [boundary_tagger, boundary_lm]
