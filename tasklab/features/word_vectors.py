"""What GloVe and n-gram features share: get word vectors for a fold, then pool them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor
from torch.nn import functional

from tasklab.cache import cached_arrays
from tasklab.context import current
from tasklab.data.rows import Dataset, column
from tasklab.errors import require
from tasklab.features import BaseExtractor
from tasklab.features.tokenising import UNKNOWN, Tokenised, tokenise
from tasklab.util.files import link_or_copy
from tasklab.util.hashing import texts_digest
from tasklab.util.settings import POSITIVE, choice, setting, whole


class WordVectors:
    def __init__(self, stored: dict[str, np.ndarray], file: Path) -> None:
        """`file` holds `stored`, and never changes."""
        words = json.loads(stored["words"].tobytes())
        self.vocabulary = {word: row for row, word in enumerate(words)}
        self.table, self.file = stored["table"], file


def cached_vectors(identity: Any, make: Callable[[], tuple[list[str], np.ndarray]]) -> WordVectors:
    def arrays() -> dict[str, np.ndarray]:
        words, table = make()
        encoded = np.frombuffer(json.dumps(words).encode(), dtype=np.uint8)
        return {"words": encoded, "table": np.ascontiguousarray(table, np.float32)}

    return WordVectors(*cached_arrays("vectors", identity, arrays))


def weighted_sums(rows: Tensor, bounds: Tensor, weights: Tensor, table: Tensor) -> Tensor:
    """A sparse matrix, in the parts of CSR, times `table`."""
    return functional.embedding_bag(
        rows, table, bounds, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


@dataclass(kw_only=True)
class WordExtractor(BaseExtractor):
    """From word vectors to one for each text: SIF (Arora et al., 2017) or a plain mean."""

    pooling: str = setting(
        "sif", "How a text's words are averaged.", choice("sif", "mean"), shown=True
    )
    sif_a: float = setting(1e-3, "SIF weights a word of frequency p by a / (a + p).", POSITIVE)
    vocabulary_size: int = setting(20_000, "The most words that get a trained vector.", whole())
    min_count: int = setting(3, "How often a word must occur to get a trained vector.", whole())
    max_tokens: int | None = setting(
        5_000_000, "For `glove` and `ngram`: the most tokens to train on. `null` is all.", whole()
    )

    learns_from_texts_alone = True

    def fit(self, rows: Dataset) -> None:
        texts = column(rows, "text")
        words = tokenise(texts)
        self._vectors = self._vectors_for(texts, words)
        counts, row_of = words.counts(), self._rows(words)
        known = row_of != UNKNOWN
        require(
            counts[known].any(),
            "No word of the training texts has a vector. Check glove.source; vectors trained on "
            "a tiny sample need a lower min_count.",
        )
        size, dim = self._vectors.table.shape
        self._weights = np.ones(size, np.float32)
        self._common_direction = np.zeros(dim, np.float32)
        if self.pooling == "sif":
            self._weights[row_of[known]] = self.sif_a / (self.sif_a + counts[known] / counts.sum())
            means = self._means(words).astype(np.float64)
            # The first singular vector of the uncentred matrix, by way of its small Gram matrix.
            self._common_direction[:] = np.linalg.eigh(means.T @ means)[1][:, -1]

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        means, direction = self._means(tokenise(texts)), self._common_direction
        # Not a matrix product, whose rounding would depend on how many texts there are.
        means -= (means * direction).sum(axis=1, keepdims=True) * direction
        return means

    def save(self, folder: Path) -> None:
        link_or_copy(self._vectors.file, folder / "vectors.safetensors")
        fitted = {"weights": self._weights, "common_direction": self._common_direction}
        save_file(fitted, folder / "pooling.safetensors")

    def load(self, folder: Path) -> None:
        self._vectors = WordVectors(load_file(file := folder / "vectors.safetensors"), file)
        fitted = load_file(folder / "pooling.safetensors")
        self._weights, self._common_direction = fitted["weights"], fitted["common_direction"]

    def _train(self, sequences: list[np.ndarray], size: int, seed: int) -> np.ndarray:
        """A vector for each of `size` words."""
        raise NotImplementedError

    def _vectors_for(self, texts: list[str], words: Tokenised) -> WordVectors:
        """Learnt from these texts alone, and cached by all that decides them."""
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
            return list(vocabulary), self._train(sequences, len(vocabulary), context.seed)

        settings = [type(self).__name__, asdict(self) | {"pooling": None, "sif_a": None}]
        return cached_vectors([settings, texts_digest(texts), context.seed], make)

    def _rows(self, texts: Tokenised) -> np.ndarray:
        """`texts.rows_in`, looking up only the words that the run has met since the last call."""
        memo, key = current().memo, ("rows", self._vectors.file)
        known = memo.get(key, np.empty(0, np.int32))
        new = texts.rows_in(self._vectors.vocabulary, len(known))
        memo[key] = rows = np.concatenate([known, new])
        return rows[: len(texts.words)]

    def _means(self, texts: Tokenised) -> np.ndarray:
        """The weighted mean over each text's known words, or zeros if it has none."""
        row_of = self._rows(texts)
        table = self._vectors.table
        means = [np.zeros((0, table.shape[1]), np.float32)]
        for numbers, lengths in texts.blocks():
            rows = row_of.take(numbers)
            is_known = rows != UNKNOWN
            ends = np.cumsum(lengths)
            ends -= np.searchsorted(np.flatnonzero(~is_known), ends)
            bounds = np.concatenate([[0], ends]).astype(np.int32)
            rows = rows[is_known]
            arrays = rows, bounds, self._weights.take(rows), table
            sums = weighted_sums(*map(torch.from_numpy, arrays))
            means.append(sums.numpy() / np.diff(bounds).clip(min=1).astype(np.float32)[:, None])
        return np.concatenate(means)
