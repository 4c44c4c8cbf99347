# @package _global_
# The recipe of the detector that ships fitted, for text of any domain
defaults:
  - override /features: profile
  - override /head: percentile
profile:
  openings: true
