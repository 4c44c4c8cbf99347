# @package encoder
# The last states of a frozen encoder
_target_: tasklab.features.encoder.Encoder
model: google-bert/bert-base-uncased
revision: null
pooling: mean  # or first
max_length: 256
precision: float32  # or bfloat16
