# SemEval-2024 Task 8 A, multilingual
_target_: tasklab.benchmarks.semeval.dataset.SemEval
track: subtask_a_multi
dir: null  # downloads the files
test: test
test_share: 0.0
suggests:
  sbert: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  encoder: FacebookAI/xlm-roberta-base
