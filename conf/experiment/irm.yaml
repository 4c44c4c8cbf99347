# @package _global_
# Zero-shot: how much likelier the text is under the instruction-tuned twin (IRM, 2026)
defaults:
  - override /features: lm
  - override /head: threshold
lm:
  statistics: [irm]
