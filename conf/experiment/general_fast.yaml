# @package _global_
# The encoder of `general` alone, which is faster and less accurate
defaults:
  - passage_tagger
  - _self_
calibration:
  method: percentile
  held_out: 0.2
  target_fpr: 0.005  # on other corpora than those of the scale, the rate is about twice this
