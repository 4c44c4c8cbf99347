"""Training 5-gram embeddings in each fold, beside a full softmax fed by a DataLoader."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.common import Inputs, Timing, timed
from tasklab.data.corpus import Corpus
from tasklab.data.rows import column, numbers, take
from tasklab.detectors.pipeline import Pipeline
from tasklab.evaluation.folds import Stratified
from tasklab.features.ngram import Ngram
from tasklab.features.ngram_training import NextWord, train_ngram, windows_of
from tasklab.features.vectors import WordVectors
from tasklab.heads.mlp import Mlp
from tasklab.models.devices import device

ROWS = 1000


def usual_training(sequences: Sequence[np.ndarray], size: int, seed: int, **s: Any) -> np.ndarray:
    """The same network, batch size and schedule."""
    torch.manual_seed(seed)
    windows, usable = windows_of(sequences, size, s["n"])
    examples = TensorDataset(windows[usable, :-1].cpu(), windows[usable, -1].cpu())
    loader = DataLoader(examples, batch_size=s["batch_size"], shuffle=True)
    model = NextWord(size, s["n"], s["dim"], s["hidden_size"]).to(device())
    bias = torch.zeros(size + 1, requires_grad=True, device=device())
    optimiser = torch.optim.Adam([*model.parameters(), bias], lr=s["learning_rate"])
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, s["epochs"] * len(loader))
    for _ in range(s["epochs"]):
        for contexts, targets in loader:
            embedded = functional.embedding(contexts.to(device()), model.embedding).flatten(1)
            logits = functional.linear(model.hidden(embedded).tanh(), model.output, bias)
            optimiser.zero_grad()
            functional.cross_entropy(logits, targets.to(device())).backward()
            optimiser.step()
            schedule.step()
    return model.embedding.detach()[:size].cpu().numpy()


def cross_validate(corpus: Corpus, train: Callable[..., np.ndarray]) -> tuple[float, np.ndarray]:
    """The seconds spent in `train`, and which rows its embeddings get right."""
    spent = []

    @dataclass(kw_only=True)
    class Timed(Ngram):
        def _trained(self, texts: list[str], words: Any, _: Any, **settings: Any) -> WordVectors:
            trained = super()._trained
            seconds, vectors = timed(lambda: trained(texts, words, train, **settings))
            spent.append(seconds)
            return vectors

    labels = numbers(corpus.train, "label")
    right = np.zeros(len(labels), bool)
    for fold in Stratified().split(corpus.train, corpus.task):
        detector = Pipeline.of([Timed()], Mlp(), normalise=False)
        detector.fit(take(corpus.train, fold.train), corpus.task)
        found = detector.predict_proba(column(take(corpus.train, fold.scored), "text"))
        right[fold.scored] = found.argmax(axis=1) == labels[fold.scored]
    return sum(spent), right


def measure(inputs: Inputs) -> Iterator[Timing]:
    corpus = inputs.corpus.limit(ROWS, None, seed=0)
    usual_seconds, usual = cross_validate(corpus, usual_training)
    our_seconds, ours = cross_validate(corpus, train_ngram)
    scores = f"CV accuracy {100 * ours.mean():.1f} against {100 * usual.mean():.1f}"
    work = f"five folds of {len(ours):,} texts"
    yield Timing(work, usual_seconds, our_seconds, scores, ours.mean() >= usual.mean())
