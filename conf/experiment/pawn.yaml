# @package _global_
# Token statistics, weighted by the model's hidden states (Miralles-González et al., 2025)
defaults:
  - override /features: token_states
  - override /head: pawn
