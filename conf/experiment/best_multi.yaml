# @package _global_
# The recipe for multilingual subtask A: style alone, with most weight on the rhythm of sentences
defaults:
  - vote
  - _self_
ensemble:
  members: ["stylometry stylometry.groups=[burstiness]", stylometry]
  weights: [2, 1]
