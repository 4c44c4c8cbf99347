# A threshold for one score
_target_: tasklab.heads.threshold.Threshold
target_fpr: null  # the best balanced accuracy; or a false-positive rate, such as 0.01
direction: auto  # the published one if there is one, else learnt; or learnt, higher, lower
