# @package _global_
# Our most accurate recipe in a new domain, for whichever subtask the data has
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: by_task
  members: [signals, attribution, boundary]
