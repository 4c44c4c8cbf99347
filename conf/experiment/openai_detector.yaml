# @package _global_
# Released: OpenAI's RoBERTa detector of GPT-2 text, without training
defaults:
  - override /features: classifier
  - override /head: untrained
normalise: false
classifier:
  machine_class: Fake
