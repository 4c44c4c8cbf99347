"""Word vectors learnt by predicting each word from the N before it, pooled over a text."""

from dataclasses import dataclass
from typing import Any, ClassVar

from tasklab.errors import require_whole
from tasklab.features.ngram_training import train_ngram
from tasklab.features.tokenising import Tokenised
from tasklab.features.vectors import WordVectors
from tasklab.features.word_extractor import WordExtractor

_TRAINING = ("n", "dim", "hidden_size", "epochs", "batch_size", "negatives")


@dataclass(kw_only=True)
class Ngram(WordExtractor):
    n: int = 5
    dim: int = 100
    hidden_size: int = 128
    epochs: int = 1
    batch_size: int = 2048
    negatives: int = 256
    learning_rate: float = 0.01

    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require_whole("ngram.n", self.n, 2, 5)
        self._check("ngram", *_TRAINING)
        return {}

    def word_vectors(self, texts: list[str], words: Tokenised) -> WordVectors:
        settings = {key: getattr(self, key) for key in (*_TRAINING, "learning_rate")}
        return self._trained(texts, words, train_ngram, **settings)
