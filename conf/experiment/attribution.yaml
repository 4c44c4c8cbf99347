# @package _global_
# Subtask B: a vote of a forest on token statistics and a linear model on masked n-grams
defaults:
  - vote
  - _self_
ensemble:
  members:
    - >-
      features=profile profile.later_tokens=0 head=sklearn
      head.estimator=sklearn.ensemble.ExtraTreesClassifier +head.params.n_estimators=300
      +head.params.min_samples_leaf=2 +head.params.max_leaf_nodes=1000
    - >-
      features=tfidf tfidf.mask_content_words=true tfidf.max_n=3 tfidf.min_texts=3
      head=linear head.c=10
  weights: [7, 3]
