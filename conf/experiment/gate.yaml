# @package _global_
# Ensemble: one member decides whether a text is flagged, and another names the generator
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: gate
  members: [signals, attribution]
