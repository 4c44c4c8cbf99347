name: null
normalise: true
seed: 0
split_seed: 0
force: false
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
  method: none
  cv: stratified
  folds: 3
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
  precision: auto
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
profile:
  _target_: tasklab.features.profile.Profile
  later_tokens: 112
  openings: true
  model: HuggingFaceTB/SmolLM2-135M
  revision: null
  partner: HuggingFaceTB/SmolLM2-135M-Instruct
  partner_revision: null
  precision: auto
  max_tokens: 256
  stride: null
head:
  _target_: tasklab.heads.percentile.Percentile
  target_fpr: 0.01
  signal:
  - 1
  - 2
  - 3
  hidden_size: 64
  epochs: 12
  noise: 0.4
cv:
  _target_: tasklab.evaluation.folds.NoFolds
