# @package _global_
# The same as +experiment=best +lm=falcon_7b, for a GPU with 40 GB
defaults:
  - /lm@lm: falcon_7b
  - best
