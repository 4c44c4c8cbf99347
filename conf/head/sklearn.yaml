# Any scikit-learn classifier
_target_: tasklab.heads.sklearn.Sklearn
estimator: sklearn.ensemble.RandomForestClassifier
params: {}  # add one as +head.params.max_depth=8
standardise: false
