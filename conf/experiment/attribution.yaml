# @package _global_
# Names the generator, from language-model statistics and style, strongly regularised
defaults:
  - override /features: [lm, stylometry]
  - override /head: linear
lm:
  statistics:
    [log_likelihood, log_rank, entropy, lrr, gltr, gltr_bins, burstiness, fast_detectgpt,
     fast_detectgpt_pair, entropy_shift, binoculars]
head:
  c: 0.01
