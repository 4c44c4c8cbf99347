# A linear support vector machine
_target_: tasklab.heads.linear.Svm
c: 1.0
balanced: false
