# @package _global_
# How surprisal varies along the text, and XGBoost (Basani and Chen, 2025)
defaults:
  - override /features: lm
  - override /head: xgboost
lm:
  statistics: [diveye]
