# @package _global_
# TF-IDF and XGBoost
defaults:
  - override /features: tfidf
  - override /head: xgboost
tfidf:
  max_features: 20000
