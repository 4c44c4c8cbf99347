# @package punctuation
# How often a text uses each of the commonest punctuation marks
_target_: punctuation.Punctuation
marks: 12
