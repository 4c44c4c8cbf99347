# @package _global_
# Released: RADAR (Hu et al., 2023), without training
defaults:
  - override /features: classifier
  - override /head: untrained
normalise: false
classifier:
  model: TrustSafeAI/RADAR-Vicuna-7B
  machine_class: 0
