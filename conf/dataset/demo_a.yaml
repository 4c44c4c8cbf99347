# Built-in demo: human or machine (the default)
_target_: tasklab.data.demo.Demo
subtask: a
suggests:
  glove: trained
