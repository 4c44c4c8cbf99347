# MAGE: 27 generators in 10 domains (Li et al., 2024)
_target_: tasklab.benchmarks.mage.Mage
dir: null
test: test
test_share: 0.0
