# Multinomial Naive Bayes, on features that are never negative
_target_: tasklab.heads.linear.NaiveBayes
alpha: 0.1
