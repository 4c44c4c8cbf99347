# Built-in demo: human or which of three small models
_target_: tasklab.benchmarks.demo.Demo
subtask: b
suggests:
  glove: trained
