"""What GloVe and n-gram features share: get word vectors for a fold, then pool them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Form
from tasklab.data.rows import Dataset, column
from tasklab.errors import require
from tasklab.features.tokenising import UNKNOWN, Tokenised, tokenise
from tasklab.features.vectors import WordVectors, cached_vectors
from tasklab.util.files import link_or_copy
from tasklab.util.hashing import texts_digest
from tasklab.util.settings import POSITIVE, choice, setting, whole


def _rows_of_words(texts: Tokenised, vectors: WordVectors) -> np.ndarray:
    """`texts.rows_in`, looking up only the words that the run has met since the last call."""
    memo, key = current().memo, ("rows", vectors.file)
    known = memo.get(key, np.empty(0, np.int32))
    memo[key] = rows = np.concatenate([known, texts.rows_in(vectors.vocabulary, len(known))])
    return rows[: len(texts.words)]


@dataclass(frozen=True)
class Pooler:
    """From word vectors to one for each text: SIF (Arora et al., 2017) or a plain mean."""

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


@dataclass(kw_only=True)
class WordExtractor(ABC):
    pooling: str = setting(
        "sif", "How a text's words are averaged.", choice("sif", "mean"), shown=True
    )
    sif_a: float = setting(1e-3, "SIF weights a word of frequency p by a / (a + p).", POSITIVE)
    vocabulary_size: int = setting(20_000, "The most words that get a trained vector.", whole())
    min_count: int = setting(3, "How often a word must occur to get a trained vector.", whole())
    max_tokens: int | None = setting(
        5_000_000, "Vectors are trained on random texts up to this size. `null` uses all.", whole()
    )

    yields: ClassVar[Form] = "dense"
    learns_from_texts_alone: ClassVar[bool] = True

    @abstractmethod
    def word_vectors(self, texts: list[str], words: Tokenised) -> WordVectors: ...

    def fit(self, rows: Dataset) -> None:
        texts = column(rows, "text")
        words = tokenise(texts)
        self._pooler = Pooler.fit(self.word_vectors(texts, words), words, self.pooling, self.sif_a)

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return self._pooler.pool(tokenise(texts))

    def save(self, folder: Path) -> None:
        self._pooler.save(folder)

    def load(self, folder: Path) -> None:
        self._pooler = Pooler.load(folder)

    def _trained(
        self,
        texts: list[str],
        words: Tokenised,
        train: Callable[..., np.ndarray],
        **settings: Any,
    ) -> WordVectors:
        """Vectors that `train` learns from these texts alone, cached by all that decides them."""
        context = current()
        if self.max_tokens is not None and words.size > self.max_tokens:
            context.note(
                f"{type(self).__name__} vectors were trained on a sample of {self.max_tokens:,} "
                "tokens (max_tokens), and pooled over all."
            )

        def make() -> tuple[list[str], np.ndarray]:
            sample = words.sample(self.max_tokens, context.seed)
            vocabulary = sample.commonest(self.vocabulary_size, self.min_count)
            require(
                len(vocabulary) > 1,
                f"Fewer than two words occur {self.min_count} times in the training texts, so "
                "no vectors can be trained. Add rows, or lower min_count.",
            )
            row_of = sample.rows_in(vocabulary)
            sequences = [row_of[numbers] for numbers in sample.texts]
            return list(vocabulary), train(sequences, len(vocabulary), context.seed, **settings)

        limits = [self.vocabulary_size, self.min_count, self.max_tokens]
        identity = [train.__name__, texts_digest(texts), limits, settings, context.seed]
        return cached_vectors(identity, make)
