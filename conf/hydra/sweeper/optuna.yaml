defaults:
  - sampler: tpe
  - _self_

_target_: hydra_plugins.tasklab_sweepers.SearchSweeper
_recursive_: false
params: null
n_trials: 20
n_jobs: 4  # trials proposed, and launched, at once
metric: null  # any CV metric; unset, balanced accuracy, or for subtask C the MAE
direction: null  # maximize or minimize; unset, the metric's better side
prune: true
max_failure_rate: 1.0
storage: null  # an Optuna URL; unset, a file in results_dir
study_name: null
custom_search_space: null
