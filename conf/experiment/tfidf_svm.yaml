# @package _global_
# TF-IDF and a linear SVM
defaults:
  - override /features: tfidf
  - override /head: svm
