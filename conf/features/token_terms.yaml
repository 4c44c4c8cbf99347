# @package token_terms
# Each token's statistics under a pair of models, for head=change_point
_target_: tasklab.features.token_terms.TokenTerms
stride: 192
model: HuggingFaceTB/SmolLM2-135M
revision: null
partner: HuggingFaceTB/SmolLM2-135M-Instruct
partner_revision: null
precision: auto  # or float32, bfloat16
max_tokens: 256
