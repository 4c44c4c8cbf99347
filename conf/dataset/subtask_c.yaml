# SemEval-2024 Task 8 C: the word at which the machine starts
_target_: tasklab.benchmarks.semeval.dataset.SemEval
track: subtask_c
dir: null  # downloads the files
test: test
test_share: 0.0
