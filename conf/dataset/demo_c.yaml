# Built-in demo: the word at which the machine starts
_target_: tasklab.benchmarks.demo.Demo
subtask: c
