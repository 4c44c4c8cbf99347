# @package _global_
# Ensemble: the mean of other experiments' probabilities; reuses their finished runs
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: vote
  members: [tfidf_svm, stylometry]
  weights: null
