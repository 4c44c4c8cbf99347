# SemEval-2024 Task 8 B: human or which of five generators
_target_: tasklab.benchmarks.semeval.dataset.SemEval
track: subtask_b
dir: null  # downloads the files
test: test
test_share: 0.0
