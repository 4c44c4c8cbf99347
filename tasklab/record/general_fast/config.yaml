name: null
normalise: true
seed: 0
split_seed: 0
refit_on:
- train
force: false
quote_texts: false
results_dir: results
cache_dir: null
dataset:
  limit: null
  train_limit: null
  _target_: tasklab.benchmarks.files.Files
  train: wide.jsonl.gz
  dev: null
  test: null
  boundary: false
  test_share: 0.0
  human: null
  binary: false
  name: wide
  columns:
    id: null
    text: null
    label: null
    model: null
    source: null
    group: null
    human_text: null
    machine_text: null
calibration:
  _target_: tasklab.detectors.calibrated.Calibrated
  method: percentile
  cv: stratified
  folds: 3
  target_fpr: 0.005
  held_out:
  - ai_in_peer_review
  - counsel_chat
  - llmfake
  - m4
  - sotu
augment:
  _target_: tasklab.detectors.augmented.Augmented
  attacks: []
  strength: 0.2
  share: 1.0
  paraphraser: google/flan-t5-base
  prompt: 'Paraphrase this sentence: {text}'
  substituter: distilbert/distilroberta-base
  queries: 20
trainer:
  accelerator: cpu
  devices: 1
  precision: bf16-mixed
  max_epochs: null
  checkpoint_minutes: 10
wandb:
  _target_: tasklab.experiment.tracking.Tracking
  mode: disabled
  project: tasklab
  entity: null
  group: null
  name: null
  notes: null
  tags: []
  timeout: 15
text:
  _target_: tasklab.features.text.Text
head:
  _target_: tasklab.heads.passage_tagger.PassageTagger
  model: distilbert/distilroberta-base
  revision: null
  max_length: 100
  learning_rate: 0.0007
  weight_decay: 0.01
  batch_size: 16
  validation_share: 0.02
  patience: 3
  lora_rank: 24
  spliced_share: 0.4
cv:
  _target_: tasklab.evaluation.folds.NoFolds
