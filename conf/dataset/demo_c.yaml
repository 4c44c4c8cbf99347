# Built-in demo: the word at which the machine starts
_target_: tasklab.data.demo.Demo
subtask: c
