# PAN 2025's Voight-Kampff task, from your own copy (Bevendorff et al., 2025)
_target_: tasklab.benchmarks.pan.Pan
dir: null
test: test
test_share: 0.0
