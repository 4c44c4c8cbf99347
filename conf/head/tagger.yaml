# For boundaries: a fine-tuned token classifier; needs features=text
_target_: tasklab.heads.tagger.TokenTagger
model: distilbert/distilroberta-base
revision: null
max_length: 256
learning_rate: 6.0e-05
weight_decay: 0.01
batch_size: 8
validation_share: 0.1
patience: 3
