# DetectRL: attacked and revised texts (Wu et al., 2024)
_target_: tasklab.benchmarks.detectrl.DetectRl
dir: null
test: test
test_share: 0.0
files: null
