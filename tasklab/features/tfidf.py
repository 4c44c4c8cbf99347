"""Sparse TF-IDF of word or character n-grams. Each text is analysed once, for all folds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.preprocessing import normalize

from tasklab.context import memoised
from tasklab.data.rows import Dataset, column
from tasklab.errors import require
from tasklab.features import BaseExtractor
from tasklab.features.tokenising import TermCounter, split_words
from tasklab.util.settings import FLAG, choice, setting, whole

_DEFAULT_SIZES = {"word": (1, 2), "char": (2, 4)}
_LETTERS, _DIGITS = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")
_URL = re.compile(r"(?:https?://|www\.)\S+")


@dataclass
class Tfidf(BaseExtractor):
    analyzer: str = setting(
        "word", "What the terms are made of.", choice("word", "char"), shown=True
    )
    min_n: int | None = setting(
        None, "The smallest n. If unset, 1 word or 2 characters.", whole(1, 8)
    )
    max_n: int | None = setting(
        None, "The largest n. If unset, 2 words or 4 characters.", whole(1, 8)
    )
    content_words_only: bool = setting(
        False, "Drop URLs, punctuation and English stop words.", FLAG
    )
    mask_content_words: bool = setting(
        False, "Mask every word that is not an English stop word.", FLAG
    )
    min_texts: int = setting(2, "A term must occur in this many training texts.", whole())
    max_features: int = setting(200_000, "Keep this many of the commonest terms.", whole())

    yields = "sparse"
    learns_from_texts_alone = True
    state_file = "idf.json"
    version = 1

    def prepare(self) -> dict[str, Any]:
        require(
            self.analyzer == "word" or not self.content_words_only,
            "tfidf.content_words_only needs tfidf.analyzer=word.",
        )
        require(
            not (self.mask_content_words and self.content_words_only),
            "tfidf.mask_content_words and tfidf.content_words_only would leave no word. Keep one.",
        )
        low, high = self._sizes()
        require(low <= high, f"tfidf.min_n ({low}) is above tfidf.max_n ({high}).")
        return {"min_n": low, "max_n": high}

    def fit(self, rows: Dataset) -> None:
        texts = column(rows, "text")
        texts_with = self._counter().commonest(texts, self.max_features, self.min_texts)
        require(
            texts_with,
            f"tfidf: no term occurs in {self.min_texts} training texts. Lower tfidf.min_texts.",
        )
        idf = np.log((1 + len(texts)) / (1 + np.array(list(texts_with.values())))) + 1
        self._state = dict(zip(texts_with, idf.tolist(), strict=True))

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        weights = self._counter().counts(texts, self.terms).astype(np.float32)
        idf = np.fromiter(self._state.values(), np.float32)
        weights.data = (1 + np.log(weights.data)) * idf[weights.indices]
        return normalize(weights, copy=False)

    @property
    def terms(self) -> list[str]:
        return list(self._state)

    def feature_names(self) -> list[str]:
        return self.terms

    def _sizes(self) -> tuple[int, int]:
        low, high = _DEFAULT_SIZES[self.analyzer]
        return self.min_n or min(low, self.max_n or low), self.max_n or max(high, self.min_n or 0)

    def _counter(self) -> TermCounter:
        key = self.analyzer, self._sizes(), self.content_words_only, self.mask_content_words
        return memoised(("tfidf", key), lambda: TermCounter(self._vectoriser().build_analyzer()))

    def _vectoriser(self) -> CountVectorizer:
        vectoriser = partial(CountVectorizer, analyzer=self.analyzer, ngram_range=self._sizes())
        if self.content_words_only:
            return vectoriser(preprocessor=lambda t: _URL.sub(" ", t.lower()), stop_words="english")
        masking = _masked if self.mask_content_words else None
        return vectoriser(preprocessor=masking, tokenizer=split_words)


def _masked(text: str) -> str:
    """Text distortion (Stamatatos, 2017)."""
    plain = _DIGITS.sub("0", text.lower())
    return _LETTERS.sub(lambda word: word[0] if word[0] in ENGLISH_STOP_WORDS else "*", plain)
