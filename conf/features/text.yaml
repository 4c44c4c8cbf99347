# @package text
# The text itself, for head=transformer
_target_: tasklab.features.text.Text
