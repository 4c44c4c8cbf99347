# No cross-validation: only the fit on all training rows
_target_: tasklab.evaluation.folds.NoFolds
