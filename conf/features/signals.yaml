# @package signals
# How far a text lies from human texts of its length, on three fixed scores
_target_: tasklab.features.signals.Signals
weights:
  predictable: {binoculars: -1, word_length: 0.5}
  polished: {binoculars: -1, entropy_shift: -1, lrr: 1, mattr: 1, word_length: 2}
  unrepetitive: {mattr: 2, lrr: 0.5, log_rank: -1}
strongest_only: true  # false gives a column for each signal
by_length: true
model: HuggingFaceTB/SmolLM2-135M
revision: null
partner: HuggingFaceTB/SmolLM2-135M-Instruct
partner_revision: null
precision: auto  # or float32, bfloat16
max_tokens: 256
stride: null
