# @package _global_
# Tune head=mlp with Optuna
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 32
    params:
      head.hidden_layers: range(1, 4)
      head.hidden_size: choice(64, 128, 256, 512)
      head.dropout: interval(0.0, 0.5)
      head.learning_rate: tag(log, interval(1e-4, 1e-2))
      head.weight_decay: tag(log, interval(1e-4, 1.0))
