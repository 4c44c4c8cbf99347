# LoRA adapters that score each token, and so find a machine's passages; needs features=text
_target_: tasklab.heads.passage_tagger.PassageTagger
model: distilbert/distilroberta-base
revision: null
max_length: 100
learning_rate: 7.0e-04
weight_decay: 0.01
batch_size: 16
validation_share: 0.02
patience: 3
lora_rank: 24
spliced_share: 0.4
