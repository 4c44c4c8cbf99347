# Your own files: dataset.train, and optionally dataset.dev and dataset.test
_target_: tasklab.benchmarks.files.Files
train: null
dev: null
test: null
boundary: false  # true if a label is the position of the first machine word, as in subtask C
test_share: 0.0  # without a test file, split this share off the training file
human: null  # the label of human rows, where it is not 0 or "human"
binary: false  # count every other label as "machine"
name: files
columns:
  id: null
  text: null
  label: null
  model: null
  source: null
  group: null
  human_text: null
  machine_text: null
