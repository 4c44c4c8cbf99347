"""From word vectors to one vector for each text: SIF (Arora et al., 2017) or a plain mean."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch.nn import functional

from tasklab.context import current
from tasklab.errors import require
from tasklab.features.tokenising import UNKNOWN, Tokenised
from tasklab.features.vectors import WordVectors
from tasklab.util.files import link_or_copy


def _rows_of_words(texts: Tokenised, vectors: WordVectors) -> np.ndarray:
    """`texts.rows_in`, looking up only the words that the run has met since the last call."""
    memo, key = current().memo, ("rows", vectors.file)
    known = memo.get(key, np.empty(0, np.int32))
    memo[key] = rows = np.concatenate([known, texts.rows_in(vectors.vocabulary, len(known))])
    return rows[: len(texts.words)]


@dataclass(frozen=True)
class Pooler:
    vectors: WordVectors
    weights: np.ndarray
    """One for each word of `vectors`."""
    common_direction: np.ndarray
    """Removed from every text. Zero for a plain mean."""

    @classmethod
    def fit(cls, vectors: WordVectors, train: Tokenised, pooling: str, sif_a: float) -> "Pooler":
        size, dim = vectors.table.shape
        counts, rows = train.counts(), _rows_of_words(train, vectors)
        known = rows != UNKNOWN
        require(
            counts[known].any(),
            "No word of the training texts has a vector. Check glove.source; vectors trained on "
            "a tiny sample need a lower min_count.",
        )
        no_direction = np.zeros(dim, np.float32)
        if pooling == "mean":
            return cls(vectors, np.ones(size, np.float32), no_direction)
        frequency = np.zeros(size)
        frequency[rows[known]] = counts[known] / counts.sum()
        weights = (sif_a / (sif_a + frequency)).astype(np.float32)
        means = cls(vectors, weights, no_direction)._means(train).astype(np.float64)
        # The first singular vector of the uncentred matrix, by way of its small Gram matrix.
        direction = np.linalg.eigh(means.T @ means)[1][:, -1]
        return cls(vectors, weights, direction.astype(np.float32))

    def pool(self, texts: Tokenised) -> np.ndarray:
        means = self._means(texts)
        # Not a matrix product, whose rounding would depend on how many texts there are.
        projections = (means * self.common_direction).sum(axis=1, keepdims=True)
        means -= projections * self.common_direction
        return means

    def _means(self, texts: Tokenised) -> np.ndarray:
        """The weighted mean over each text's known words, or zeros if it has none."""
        row_of = _rows_of_words(texts, self.vectors)
        table = torch.from_numpy(self.vectors.table)
        means = [np.zeros((0, table.shape[1]), np.float32)]
        for numbers, lengths in texts.blocks():
            rows = row_of.take(numbers)
            is_known = rows != UNKNOWN
            ends = np.cumsum(lengths)
            ends -= np.searchsorted(np.flatnonzero(~is_known), ends)
            bounds = np.concatenate([[0], ends]).astype(np.int32)
            rows = rows[is_known]
            sums = functional.embedding_bag(
                torch.from_numpy(rows),
                table,
                torch.from_numpy(bounds),
                mode="sum",
                per_sample_weights=torch.from_numpy(self.weights.take(rows)),
                include_last_offset=True,
            )
            means.append(sums.numpy() / np.diff(bounds).clip(min=1).astype(np.float32)[:, None])
        return np.concatenate(means)

    def save(self, folder: Path) -> None:
        link_or_copy(self.vectors.file, folder / "vectors.safetensors")
        fitted = {"weights": self.weights, "common_direction": self.common_direction}
        save_file(fitted, folder / "pooling.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "Pooler":
        vectors = WordVectors.of(load_file(file := folder / "vectors.safetensors"), file)
        return cls(vectors, **load_file(folder / "pooling.safetensors"))
