# @package _global_
# Tune head=transformer with Optuna, on balanced CV accuracy
defaults:
  - override /hydra/sweeper: optuna
  - override /hydra/sweeper/sampler: tpe

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 12
    n_jobs: 4  # trials proposed, and launched, at once
    max_failure_rate: 1.0
    sampler:
      seed: 0  # the same trials again, so that a repeated search skips those that are done
      n_startup_trials: 4
    params:
      head.learning_rate: tag(log, interval(5e-6, 5e-5))
      head.weight_decay: interval(0.0, 0.1)
      head.batch_size: choice(8, 16, 32)
      trainer.max_epochs: range(1, 4)
