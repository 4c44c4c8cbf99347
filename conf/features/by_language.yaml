# @package by_language
# One score for any language, from sentence rhythm, punctuation and a multilingual model
_target_: tasklab.features.by_language.ByLanguage
model: FacebookAI/xlm-roberta-base
revision: null
max_tokens: 128
target_fpr: 0.08
known: [rhythm, sentences, marks, curvature, log_rank]
unknown: [rhythm, sentences, marks, rare_marks, digits, curvature]
precision: auto  # or float32, bfloat16
stride: null
