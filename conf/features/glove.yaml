# @package glove
# GloVe vectors pooled with SIF: Stanford's, from a file, or trained on the training text
_target_: tasklab.features.glove.Glove
source: ${oc.select:dataset.suggests.glove,stanford}
dim: null  # 300 for stanford, 100 for trained, and a file's own
pooling: sif
sif_a: 1e-3

# Only for source=trained.
window: 5
x_max: 10.0
steps: 50
learning_rate: 0.05
vocabulary_size: 20000
min_count: 3
max_tokens: 5000000
