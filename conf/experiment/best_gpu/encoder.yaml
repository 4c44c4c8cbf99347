# @package _global_
# A large encoder that is kept from learning the domain
defaults:
  - override /features: text
  - override /head: transformer
head:
  model: FacebookAI/roberta-large
  learning_rate: 1.0e-05
  class_weights: balanced
  adversary: source
