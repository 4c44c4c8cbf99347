# @package local_terms
# For each token, its statistics under one language model; for head=local_tagger
_target_: tasklab.features.local_terms.LocalTerms
model: HuggingFaceTB/SmolLM2-135M
revision: null
precision: auto
max_tokens: 256
stride: 224
