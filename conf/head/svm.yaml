# A linear support vector machine
_target_: tasklab.heads.svm.Svm
c: 1.0
class_weights: null  # or balanced, or a number for each class
group_weights: null  # or source, model, group: within a class, each value counts alike
