# @package _global_
# The recipe for multilingual subtask A: a rule for each known language, and one for any other
defaults:
  - override /features: by_language
  - override /head: untrained
