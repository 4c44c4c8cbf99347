# @package classifier
# The log-odds of a released classifier
_target_: tasklab.features.classifier.Classifier
model: openai-community/roberta-base-openai-detector
revision: null
machine_class: null  # the number or name of the output that means machine
max_length: 512
precision: auto  # or float32, bfloat16
