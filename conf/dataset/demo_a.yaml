# Built-in demo: human or machine (the default)
_target_: tasklab.benchmarks.demo.Demo
subtask: a
suggests:
  glove: trained
