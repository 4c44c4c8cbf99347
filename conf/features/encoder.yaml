# @package encoder
# The last states of a frozen encoder
_target_: tasklab.features.encoder.Encoder
model: google-bert/bert-base-uncased
revision: null
pooling: mean  # or first
max_length: 256
prefix: ""  # e5 wants "query: "
precision: auto  # or float32, bfloat16
