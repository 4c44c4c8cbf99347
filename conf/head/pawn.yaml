# Gated sums of token statistics, over features=token_states
_target_: tasklab.heads.pawn.Pawn
width: 256
dropout: 0.1
learning_rate: 0.001
weight_decay: 0.01
batch_size: 32
validation_share: 0.1
patience: 3
