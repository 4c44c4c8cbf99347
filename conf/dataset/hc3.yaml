# HC3: answers by people and by ChatGPT (Guo et al., 2023)
_target_: tasklab.benchmarks.hc3.Hc3
dir: null
test: test
test_share: 0.0
chinese: false
