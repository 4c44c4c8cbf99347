# @package _global_
# best with the Falcon-7B pair, for a GPU with 40 GB; unmeasured
defaults:
  - best
  - _self_
signals: &falcon
  model: tiiuae/falcon-7b
  partner: tiiuae/falcon-7b-instruct
  precision: bfloat16
  max_tokens: 512
lm: *falcon
