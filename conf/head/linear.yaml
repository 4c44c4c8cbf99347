# Logistic regression, on dense or sparse features
_target_: tasklab.heads.linear.Linear
c: 1.0
balanced: false
