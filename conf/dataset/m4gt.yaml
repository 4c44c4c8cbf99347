# M4GT-Bench, which pools Task 8's data (Wang et al., 2024)
_target_: tasklab.benchmarks.m4gt.M4gt
dir: null
test: test
test_share: 0.0
subtask: A
