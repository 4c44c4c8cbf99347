# @package _global_
# The recipe of the detector that ships fitted, for English documents of any domain and length
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: words
  members: [passage_tagger, passage_lm]
  weights: [0.4, 0.6]
calibration:
  method: percentile
  held_out: 0.2
  target_fpr: 0.005  # on other corpora than those of the scale, the rate is about twice this
