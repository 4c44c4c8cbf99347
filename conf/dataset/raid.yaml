# RAID: 11 generators, 8 domains and 11 attacks (Dugan et al., 2024)
_target_: tasklab.benchmarks.raid.Raid
dir: null
test: test
test_share: 0.0
attacks: null
