# @package _global_
# TF-IDF and Naive Bayes
defaults:
  - override /features: tfidf
  - override /head: naive_bayes
