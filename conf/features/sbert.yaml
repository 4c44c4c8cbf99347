# @package sbert
# Sentence-BERT embeddings from any model (the default)
_target_: tasklab.features.sbert.Sbert
model: ${oc.select:dataset.suggests.sbert,sentence-transformers/all-MiniLM-L6-v2}
revision: null
prefix: ""  # e5 wants "query: "
precision: auto  # or float32, bfloat16
