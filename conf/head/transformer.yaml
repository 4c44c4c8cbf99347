# A fine-tuned Hugging Face model, with the organisers' settings; needs features=text
_target_: tasklab.heads.transformer.Transformer
model: ${oc.select:dataset.suggests.encoder,FacebookAI/roberta-base}
revision: null
max_length: 512
learning_rate: 2e-5
weight_decay: 0.01
batch_size: 16
validation_share: 0.2
patience: 2
