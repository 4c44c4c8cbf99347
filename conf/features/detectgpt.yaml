# @package detectgpt
# How far the likelihood falls when T5 rewords the text
_target_: tasklab.features.detectgpt.DetectGpt
model: HuggingFaceTB/SmolLM2-135M
revision: null
filler: google-t5/t5-small
filler_revision: null
perturbations: 10
masked_share: 0.15
precision: auto  # or float32, bfloat16
max_tokens: 256
stride: null  # cuts a long text; a number of tokens reads all of it, in windows that far apart
