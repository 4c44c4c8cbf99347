# @package token_statistics
# Each token's log-probability, top log-probability and entropy under several models
_target_: tasklab.features.token_statistics.TokenStatistics
models: [HuggingFaceTB/SmolLM2-135M, HuggingFaceTB/SmolLM2-135M-Instruct]
precision: auto  # or float32, bfloat16
max_tokens: 256
stride: null
