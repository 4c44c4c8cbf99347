"""What GloVe and n-gram features share: get word vectors for a fold, then pool them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tasklab.context import current
from tasklab.contracts import Form
from tasklab.data.rows import column
from tasklab.errors import require, require_number, require_whole
from tasklab.features.pooling import Pooler, check_pooling
from tasklab.features.tokenising import Tokenised, tokenise
from tasklab.features.vectors import WordVectors, cached_vectors
from tasklab.util.hashing import texts_digest

if TYPE_CHECKING:
    from datasets import Dataset


@dataclass(kw_only=True)
class WordExtractor(ABC):
    learning_rate: float
    pooling: str = "sif"
    sif_a: float = 1e-3
    vocabulary_size: int = 20_000
    min_count: int = 3
    max_tokens: int | None = 5_000_000

    yields: ClassVar[Form] = "dense"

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

    def _check(self, name: str, *whole_numbers: str) -> None:
        check_pooling(name, self.pooling, self.sif_a)
        for key in ("vocabulary_size", "min_count", *whole_numbers):
            require_whole(f"{name}.{key}", getattr(self, key))
        if self.max_tokens is not None:
            require_whole(f"{name}.max_tokens", self.max_tokens)
        require_number(f"{name}.learning_rate", self.learning_rate, 1e-12)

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
