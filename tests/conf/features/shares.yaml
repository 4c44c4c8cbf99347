# @package shares
# The share of each word
_target_: parts.WordShares
words: 40
