# A fine-tuned Hugging Face model, with the organisers' settings; needs features=text
_target_: tasklab.heads.transformer.Transformer
model: ${oc.select:dataset.suggests.encoder,FacebookAI/roberta-base}
revision: null
max_length: 512
reading: head  # of a longer text; or head_tail, chunks
max_chunks: 4
learning_rate: 2e-5
weight_decay: 0.01
batch_size: 16
validation_share: 0.2
patience: 2
class_weights: null  # or balanced, or a number for each class
group_weights: null  # or source, model, group: within a class, each value counts alike
adversary: null  # or source, model, group: the pooled vector is trained to hide it
adversary_weight: 0.1
lora_rank: null
lora_base_precision: float32  # bfloat16 halves the frozen weights
