# @package lm
# Statistics of a causal language model, or of a pair
_target_: tasklab.features.lm.Lm
statistics: [log_likelihood, log_rank, entropy, lrr, fast_detectgpt]
model: HuggingFaceTB/SmolLM2-135M
revision: null
partner: HuggingFaceTB/SmolLM2-135M-Instruct  # for binoculars and fast_detectgpt_pair
partner_revision: null
precision: auto  # or float32, bfloat16
max_tokens: 256
stride: null  # cuts a long text; a number of tokens reads all of it, in windows that far apart
