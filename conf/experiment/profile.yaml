# @package _global_
# The recipe of `general@1`: token statistics and style of a text's start, ranked among humans
defaults:
  - override /features: profile
  - override /head: percentile
profile:
  openings: true
