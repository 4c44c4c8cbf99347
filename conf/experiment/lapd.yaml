# @package _global_
# Zero-shot: how far the text leans to the instruction-tuned twin, standardised (LAPD, 2026)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [lapd]
