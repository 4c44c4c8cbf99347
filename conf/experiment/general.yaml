# @package _global_
# The recipe of the detector that ships fitted, for English documents of any domain and length
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: words
  members: [passage_tagger, passage_lm]
  weights: [0.3, 0.7]  # alone, the encoder takes polished personal essays for a machine's
calibration:
  method: percentile
  held_out: 0.2
