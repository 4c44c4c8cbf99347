# Logistic regression
_target_: parts.Logistic
strength: 100.0
