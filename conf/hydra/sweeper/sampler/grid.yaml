_target_: optuna.samplers.BruteForceSampler
seed: 0
