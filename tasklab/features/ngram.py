"""Word vectors learnt by predicting each word from the N before it, pooled over a text."""

from dataclasses import dataclass
from typing import ClassVar

from tasklab.features.ngram_training import train_ngram
from tasklab.features.tokenising import Tokenised
from tasklab.features.vectors import WordVectors
from tasklab.features.word_extractor import WordExtractor
from tasklab.util.settings import POSITIVE, setting, whole

_TRAINING = ("n", "dim", "hidden_size", "epochs", "batch_size", "negatives")


@dataclass(kw_only=True)
class Ngram(WordExtractor):
    n: int = setting(5, "How many words the next is predicted from.", whole(2, 5), shown=True)
    dim: int = setting(100, "The size of a word's vector.", whole(), shown=True)
    hidden_size: int = setting(128, "The width of the hidden layer.", whole())
    epochs: int = setting(1, "Passes over the training words.", whole())
    batch_size: int = setting(2048, "Words in a step.", whole())
    negatives: int = setting(256, "Words drawn for the sampled softmax.", whole())
    learning_rate: float = setting(0.01, "Adam's step size.", POSITIVE)

    version: ClassVar[int] = 1
    uses_gpu: ClassVar[bool] = True

    def word_vectors(self, texts: list[str], words: Tokenised) -> WordVectors:
        settings = {key: getattr(self, key) for key in (*_TRAINING, "learning_rate")}
        return self._trained(texts, words, train_ngram, **settings)
