# SemEval-2024 Task 8 A, English: human or machine
_target_: tasklab.benchmarks.semeval.dataset.SemEval
track: subtask_a
dir: null  # downloads the files
test: test
test_share: 0.0
