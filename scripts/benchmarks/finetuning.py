"""An epoch of fine-tuning, beside the organisers' random batches padded to the longest text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_scheduler

from benchmarks.common import Inputs, Timing, timed
from tasklab.context import current, using
from tasklab.data.rows import column, numbers
from tasklab.heads.transformer import TextExamples, TextNetwork, Transformer
from tasklab.models.devices import device
from tasklab.models.hub import fetch_model
from tasklab.models.onednn import use_fast_linear
from tasklab.util.console import quiet_transformers

MODEL = "distilbert/distilroberta-base"
ROWS = 48
RECIPE = Transformer()


def usual(model: Any, tokenizer: Any, examples: TextExamples) -> None:
    """What transformers' Trainer does with the organisers' arguments."""
    model.to(device()).train()
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": rate}
        for decays, rate in ((True, RECIPE.weight_decay), (False, 0.0))
    ]
    optimiser = torch.optim.AdamW(groups, lr=RECIPE.learning_rate, fused=True)
    order = np.random.default_rng([0, 0]).permutation(len(examples.labels))
    batches = order.reshape(-1, RECIPE.batch_size)
    schedule = get_scheduler("linear", optimiser, 0, len(batches))
    for rows in batches:
        ids = [examples.chunks[row][0].tolist() for row in rows]
        batch = tokenizer.pad({"input_ids": ids}, return_tensors="pt").to(device())
        model(**batch, labels=torch.tensor(examples.labels[rows]).to(device())).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()


def ours(model: Any, _: Any, examples: TextExamples) -> None:
    use_fast_linear(model)
    RECIPE._network = TextNetwork(model)
    with using(trainer={**current().trainer, "limit_val_batches": 0, "max_epochs": 1}):
        RECIPE._fit_examples(examples, examples)


def measure(inputs: Inputs) -> Iterator[Timing]:
    quiet_transformers()
    folder = fetch_model(MODEL, None, "head.model").folder
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def examples(count: int, length: int) -> TextExamples:
        rows = inputs.corpus.limit(count, None, seed=0).train
        ids = tokenizer(column(rows, "text"), truncation=True, max_length=length)["input_ids"]
        return TextExamples(
            [[np.array(text)] for text in ids], numbers(rows, "label"), np.ones(count)
        )

    def train(way: Any, data: TextExamples, **config: float) -> tuple[float, torch.Tensor]:
        """The seconds it takes, and how it moves the classifier's weights."""
        torch.manual_seed(0)
        model = AutoModelForSequenceClassification.from_pretrained(folder, **config)
        before = model.classifier.dense.weight.detach().clone()
        seconds, _ = timed(lambda: way(model, tokenizer, data))
        return seconds, (model.classifier.dense.weight.detach().cpu() - before).flatten()

    # Dropout and bfloat16 make two runs differ, so agreement is checked in a short run without.
    steady = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    with using(trainer={"precision": "32-true"}):
        moves = [train(way, examples(32, 128), **steady)[1] for way in (usual, ours)]
    cosine = float(torch.cosine_similarity(*moves, dim=0))
    data = examples(ROWS, RECIPE.max_length)
    seconds = [train(way, data)[0] for way in (usual, ours)]
    work = f"distilroberta-base, {ROWS} texts, {RECIPE.max_length} tokens"
    yield Timing(work, *seconds, f"cosine of weight updates {cosine:.4f}", cosine > 0.999)
