# @package _global_
# The encoder of the best published result on subtask C
defaults:
  - override /features: text
  - override /head: tagger
head:
  model: microsoft/deberta-v3-large
  max_length: 512
  learning_rate: 1.0e-05
augment:
  continuers: [openai-community/gpt2, HuggingFaceTB/SmolLM2-135M]
  share: 0.5
