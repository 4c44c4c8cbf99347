# @package _global_
# Losses on the next and on the last token, and a random forest (Guo et al., 2024)
defaults:
  - override /features: lm
  - override /head: sklearn
lm:
  statistics: [biscope]
