# @package _global_
# Tune head=mlp with Optuna, on balanced CV accuracy
defaults:
  - override /hydra/sweeper: optuna
  - override /hydra/sweeper/sampler: tpe

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 32
    n_jobs: 4  # trials proposed, and launched, at once
    max_failure_rate: 1.0
    sampler:
      seed: 0  # the same trials again, so that a repeated search skips those that are done
      n_startup_trials: 8
    params:
      head.hidden_layers: range(1, 4)
      head.hidden_size: choice(64, 128, 256, 512)
      head.dropout: interval(0.0, 0.5)
      head.learning_rate: tag(log, interval(1e-4, 1e-2))
      head.weight_decay: tag(log, interval(1e-4, 1.0))
