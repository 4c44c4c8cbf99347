# Hold out one source (domain) in each fold
_target_: tasklab.evaluation.folds.HeldOut
column: source
