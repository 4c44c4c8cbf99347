# @package token_states
# Each token's statistics and hidden state under one model: about 1 KB a token
_target_: tasklab.features.token_states.TokenStates
model: HuggingFaceTB/SmolLM2-135M
revision: null
precision: auto  # or float32, bfloat16
max_tokens: 256
stride: null
