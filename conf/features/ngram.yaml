# @package ngram
# Word vectors learnt by predicting the next word from the N before it, pooled with SIF
_target_: tasklab.features.ngram.Ngram
n: 5
dim: 100
pooling: sif
sif_a: 1e-3
hidden_size: 128
epochs: 1
batch_size: 2048
negatives: 256
learning_rate: 0.01
vocabulary_size: 20000
min_count: 3
max_tokens: 5000000
