# @package _global_
# Tune any keys with Optuna, over the ranges that you give them
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
