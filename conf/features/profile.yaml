# @package profile
# Token-probability statistics by type of token, and measures of style
_target_: tasklab.features.profile.Profile
later_tokens: 112
openings: false
model: HuggingFaceTB/SmolLM2-135M
revision: null
partner: HuggingFaceTB/SmolLM2-135M-Instruct
partner_revision: null
precision: auto  # or float32, bfloat16
max_tokens: 256
stride: null
