_target_: optuna.samplers.NSGAIISampler
seed: 0
population_size: 50
mutation_prob: null
crossover_prob: null
swapping_prob: null
