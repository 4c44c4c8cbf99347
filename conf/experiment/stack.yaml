# @package _global_
# Ensemble: a logistic regression on other experiments' out-of-fold predictions
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: stack
  members: [tfidf_svm, stylometry]
  cv: stratified  # the inner folds; or by_source, by_model
  folds: 3
  c: 1.0
