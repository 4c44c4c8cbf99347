# Takes one feature for the log-odds of machine, and learns nothing
_target_: tasklab.heads.untrained.Untrained
