# @package _global_
# The same as +experiment=best +lm=falcon_7b
defaults:
  - /lm@lm: falcon_7b
  - best
