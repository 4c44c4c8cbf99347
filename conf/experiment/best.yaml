# @package _global_
# The recipe that loses least accuracy in a new domain, for subtasks A and B
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: gate
  members: [signals, attribution]
