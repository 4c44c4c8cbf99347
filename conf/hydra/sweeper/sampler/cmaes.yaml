_target_: optuna.samplers.CmaEsSampler
seed: 0
sigma0: null
x0: null
consider_pruned_trials: true
use_separable_cma: null
warn_independent_sampling: null
