# Gradient-boosted trees
_target_: tasklab.heads.xgboost.Xgboost
trees: 200
depth: 4
learning_rate: 0.1
feature_share: 0.5
