# Random folds with the classes in proportion (the default)
_target_: tasklab.evaluation.folds.Stratified
folds: 5
