defaults:
  - _self_
  - dataset: demo_a
  - features: sbert
  - head: mlp
  - cv: stratified
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: null  # in tables and plots; unset, the experiment's
normalise: true
seed: 0
split_seed: 0
refit_on: [train]  # or [train,dev]: the saved detector also learns from dev, which is then not scored
force: false
quote_texts: false  # whether report.html may quote your own texts
results_dir: results
cache_dir: null  # TASKLAB_CACHE, or else the user's cache folder

dataset:
  limit: null
  train_limit: null

calibration:
  _target_: tasklab.detectors.calibrated.Calibrated
  method: none  # or temperature, sigmoid, percentile
  cv: stratified  # the inner folds; or by_source, by_model
  folds: 3
  target_fpr: 0.01  # for percentile
  held_out: null  # for percentile, in place of inner folds: a share of the rows, or sources

augment:
  _target_: tasklab.detectors.augmented.Augmented
  attacks: []  # any of `tasklab audit`'s, to add attacked copies to each training fold
  strength: 0.2
  continuers: []  # for boundaries: causal models that continue the human parts anew
  share: 1.0  # of the rows, for each attack or continuer
  paraphraser: google/flan-t5-base
  prompt: "Paraphrase this sentence: {text}"
  substituter: distilbert/distilroberta-base
  queries: 20

trainer:
  accelerator: auto
  devices: 1
  precision: auto  # mixed on a GPU, and for fine-tuning on a CPU with bfloat16; else float32
  max_epochs: null  # the head's own: 100 for mlp, 3 for transformer
  checkpoint_minutes: 10

wandb:
  _target_: tasklab.experiment.tracking.Tracking
  mode: auto  # online if logged in, else offline
  project: tasklab
  entity: null
  group: null
  name: null
  notes: null
  tags: []
  timeout: 15

hydra:
  job:
    name: tasklab
    chdir: false
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${results_dir}/sweeps/${now:%Y%m%d-%H%M%S-%f}
