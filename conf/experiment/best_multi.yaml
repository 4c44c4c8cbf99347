# @package _global_
# The recipe for multilingual subtask A: `signals` for English, and `by_language` for the rest
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: fallback
  members: [signals, "features=by_language head=untrained"]
  languages: [en]
