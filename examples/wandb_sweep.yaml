# wandb sweep examples/wandb_sweep.yaml, and then: wandb agent SWEEP_ID
method: bayes
metric:
  name: cv/balanced_accuracy  # a test/ metric would tune on the test labels
  goal: maximize
run_cap: 20
parameters:
  head.hidden_layers:
    values: [1, 2, 3]
  head.learning_rate:
    distribution: log_uniform_values
    min: 0.0001
    max: 0.01
command:
  - ${env}
  - python
  - -m
  - tasklab
  - +experiment=sbert
  - ${args}
