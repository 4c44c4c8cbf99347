# Small networks over features=profile, with a threshold for each length from held-out sources
_target_: tasklab.heads.percentile.Percentile
target_fpr: 0.01
signal: [quantile, mattr, word_length]
hidden_size: 64
epochs: 12
noise: 0.4
