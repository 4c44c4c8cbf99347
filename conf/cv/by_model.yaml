# Hold out one generator in each fold
_target_: tasklab.evaluation.folds.HeldOut
column: model
