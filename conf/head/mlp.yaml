# A fully connected network with 1 to 4 hidden layers (the default)
_target_: tasklab.heads.mlp.Mlp
hidden_layers: 1
hidden_size: 256
dropout: 0.2
learning_rate: 1e-3
weight_decay: 0.01
batch_size: null  # 64, rising to 512 from 65,536 training rows
validation_share: 0.1
patience: 5
