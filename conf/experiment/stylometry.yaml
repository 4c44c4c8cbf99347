# @package _global_
# Measures of style, and logistic regression
defaults:
  - override /features: stylometry
  - override /head: linear
