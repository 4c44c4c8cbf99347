# For boundaries: a learnt test for a change, over features=token_terms
_target_: tasklab.heads.change_point.ChangePointHead
width: 24
core: 6
learning_rate: 0.01
weight_decay: 0.01
batch_size: 16
validation_share: 0.1
patience: 10
