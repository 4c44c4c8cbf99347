# @package _global_
# The recipe that holds best under shift, for subtasks A and B
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: gate
  members: [signals, attribution]
