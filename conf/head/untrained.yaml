# No training: the one feature is used as the log-odds of machine
_target_: tasklab.heads.untrained.Untrained
