# For boundaries: a small convolutional network over features=token_statistics
_target_: tasklab.heads.light_tagger.LightTagger
width: 32
layers: 6
dropout: 0.1
learning_rate: 0.003
weight_decay: 0.01
batch_size: 16
validation_share: 0.1
patience: 10
