# Logistic regression, on dense or sparse features
_target_: tasklab.heads.linear.Linear
c: 1.0
class_weights: null  # or balanced, or a number for each class
group_weights: null  # or source, model, group: within a class, each value counts alike
