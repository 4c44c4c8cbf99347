# Falcon-7B and its Instruct twin in bfloat16, as Binoculars was published; for a GPU with 40 GB
model: tiiuae/falcon-7b
partner: tiiuae/falcon-7b-instruct
precision: bfloat16
max_tokens: 512
