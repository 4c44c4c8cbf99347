"""SIF for five folds and the refit, beside a loop over the texts in each fold."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.common import Inputs, Timing, timed
from tasklab.context import using
from tasklab.data.rows import column, take
from tasklab.evaluation.folds import Stratified
from tasklab.features.glove import Glove
from tasklab.features.tokenising import split_words
from tasklab.features.vectors import read_vectors

A = 1e-3


def usual_sif(vectors: dict[str, np.ndarray], train: list[str], scored: list[str]) -> np.ndarray:
    documents = [split_words(text) for text in (*train, *scored)]
    counts = Counter(word for words in documents[: len(train)] for word in words)
    total = counts.total()
    means = np.zeros((len(documents), len(next(iter(vectors.values())))))
    for row, words in enumerate(documents):
        if known := [word for word in words if word in vectors]:
            weights = np.array([A / (A + counts[word] / total) for word in known])
            means[row] = weights @ np.array([vectors[word] for word in known]) / len(known)
    first = np.linalg.svd(means[: len(train)], full_matrices=False)[2][0]
    return means - np.outer(means @ first, first)


def measure(inputs: Inputs) -> Iterator[Timing]:
    corpus = inputs.corpus
    folds = Stratified().split(corpus.train, corpus.task)
    fits = [(take(corpus.train, f.train), take(corpus.train, f.scored)) for f in folds]
    fits.append((corpus.train, corpus.splits["test"]))
    texts = [(column(train, "text"), column(scored, "text")) for train, scored in fits]
    loaded, _ = read_vectors(inputs.glove, None)
    by_word = dict(zip(loaded.vocabulary, loaded.table, strict=True))

    def ours() -> list[np.ndarray]:
        results = []
        with using(memo={}):
            for (rows, _), both in zip(fits, texts, strict=True):
                glove = Glove(source=str(inputs.glove), sif_a=A)
                glove.fit(rows)
                results.append(np.concatenate([glove.transform(part) for part in both]))
        return results

    usual_seconds, expected = timed(lambda: [usual_sif(by_word, *both) for both in texts], 3)
    our_seconds, found = timed(ours, 3)
    gap = np.abs(np.concatenate(found) - np.concatenate(expected)).max()
    work = f"{len(corpus.train):,} texts, {loaded.table.shape[1]}d"
    yield Timing(work, usual_seconds, our_seconds, f"largest difference {gap:.0e}", gap < 1e-4)
