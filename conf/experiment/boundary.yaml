# @package _global_
# Subtask C: a fine-tuned tagger and boundary_lm together, with weights from inner folds
defaults:
  - override /features: []
  - override /head: null
normalise: null  # each member's own
ensemble:
  method: product
  members:
    - >-
      boundary_tagger augment.share=0.5
      augment.continuers=[openai-community/gpt2,HuggingFaceTB/SmolLM2-135M]
    - boundary_lm
  folds: 2
