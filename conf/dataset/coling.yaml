# Task 1 of COLING 2025's detection workshop (Wang et al., 2025)
_target_: tasklab.benchmarks.coling.Coling
dir: null
test: test
test_share: 0.0
multilingual: false
