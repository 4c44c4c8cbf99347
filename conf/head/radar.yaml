# A fine-tuned model, trained against a paraphraser that learns to evade it; needs features=text
_target_: tasklab.heads.radar.Radar
model: distilbert/distilroberta-base
revision: null
max_length: 128
reading: head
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
paraphraser: google/flan-t5-small
paraphraser_revision: null
prompt: "Paraphrase this sentence: {text}"
paraphraser_learning_rate: 5e-5
policy_steps: 2  # updates of the paraphraser on each batch of samples
clip: 0.2
entropy_weight: 0.01
