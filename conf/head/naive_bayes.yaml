# Multinomial Naive Bayes, on features that are never negative
_target_: tasklab.heads.naive_bayes.NaiveBayes
alpha: 0.1
