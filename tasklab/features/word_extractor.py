"""What GloVe and n-gram features share: get word vectors for a fold, then pool them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tasklab.context import current
from tasklab.contracts import Form
from tasklab.data.rows import Dataset, column
from tasklab.errors import require
from tasklab.features.pooling import Pooler
from tasklab.features.tokenising import Tokenised, tokenise
from tasklab.features.vectors import WordVectors, cached_vectors
from tasklab.util.hashing import texts_digest
from tasklab.util.settings import POSITIVE, choice, setting, whole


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
