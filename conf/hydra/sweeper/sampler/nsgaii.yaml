_target_: optuna.samplers.NSGAIISampler
seed: 0
population_size: 4  # a search has few trials, and the first generation is random
mutation_prob: null
crossover_prob: null
swapping_prob: null
