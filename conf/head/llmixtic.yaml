# A one-layer Transformer over features=token_statistics
_target_: tasklab.heads.llmixtic.Llmixtic
width: 128
heads: 4
feed_forward: 64
dropout: 0.1
learning_rate: 0.001
weight_decay: 0.01
batch_size: 32
validation_share: 0.1
patience: 3
