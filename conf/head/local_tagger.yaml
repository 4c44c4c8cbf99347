# Finds a machine's passages by the statistics around each token; needs features=local_terms
_target_: tasklab.heads.local_tagger.LocalTagger
width: 64
max_rows: 2400
dropout: 0.1
learning_rate: 0.005
weight_decay: 0.01
batch_size: 32
validation_share: 0.1
patience: 10
