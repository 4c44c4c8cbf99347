# @package _global_
# Tune head=transformer with Optuna
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 12
    sampler:
      n_startup_trials: 4
    params:
      head.learning_rate: tag(log, interval(5e-6, 5e-5))
      head.weight_decay: interval(0.0, 0.1)
      head.batch_size: choice(8, 16, 32)
      trainer.max_epochs: range(1, 4)
