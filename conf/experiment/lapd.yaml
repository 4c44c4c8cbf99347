# @package _global_
# Zero-shot: the standardised preference of an instruction-tuned model for the text (LAPD, 2026)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [lapd]
