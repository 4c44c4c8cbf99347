"""Measures of style, each as its quantile among the training texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tasklab.context import memoised
from tasklab.data.rows import Dataset, column
from tasklab.features import BaseExtractor, style
from tasklab.features.tokenising import TermCounter
from tasklab.util.console import progress
from tasklab.util.settings import choice, list_of, setting
from tasklab.util.texts import per_text

GROUPS = (
    *("burstiness", "diversity", "repetition", "punctuation", "readability"),
    *("frequencies", "function_words"),
)
# Only the commonest terms: a rare one would look familiar in the very text that it came from.
_SIZES, _BANDS = (1, 2), (100, 1000)
_FUNCTION_WORDS = 60
_QUANTILES = np.linspace(0, 1, 101)


@dataclass
class Stylometry(BaseExtractor):
    """Quantiles lie between 0 and 1, so they can stand beside any features, under any head."""

    groups: list[str] = setting([*GROUPS], "What to measure.", list_of(choice(*GROUPS)))

    state_file = "stylometry.json"
    learns_from_texts_alone = True
    version = 1

    def fit(self, rows: Dataset) -> None:
        texts = column(rows, "text")
        sizes = _SIZES if {"frequencies", "function_words"}.intersection(self.groups) else ()
        common = {str(size): list(_counter(size).commonest(texts, _BANDS[-1])) for size in sizes}
        self._state = {"common": common}
        self._state["quantiles"] = np.quantile(self._values(texts), _QUANTILES, axis=0).T.tolist()

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        columns = map(_quantile_of, self._values(texts).T, self._state["quantiles"])
        return np.stack(list(columns), axis=1)

    def feature_names(self) -> list[str]:
        names = {group: list(measures) for group, measures in style.measure("").items()}
        names["frequencies"] = [f"commonest {band} {n}-grams" for n in _SIZES for band in _BANDS]
        words = self._stop_words()[:_FUNCTION_WORDS]
        names["function_words"] = ["function words", *(f"word {word}" for word in words)]
        return [name for group in self.groups for name in names[group]]

    def _values(self, texts: Sequence[str]) -> np.ndarray:
        """The measures in their own units."""
        return np.column_stack([self._group(group, texts) for group in self.groups])

    def _group(self, group: str, texts: Sequence[str]) -> np.ndarray:
        if group == "function_words":
            shares = _counter(1).shares(texts, self._stop_words())
            return np.column_stack([shares.sum(axis=1), shares[:, :_FUNCTION_WORDS].toarray()])
        if group == "frequencies":
            # The shares of a text's words, and pairs of words, that are among the commonest.
            sizes = (_counter(n).shares(texts, self._state["common"][str(n)]) for n in _SIZES)
            return np.column_stack([of[:, :band].sum(axis=1) for of in sizes for band in _BANDS])
        return np.array([groups[group] for groups in per_text("style", texts, _measured)])

    def _stop_words(self) -> list[str]:
        return [word for word in self._state["common"].get("1", ()) if word in ENGLISH_STOP_WORDS]


def _measured(texts: list[str]) -> Iterator[dict[str, np.ndarray]]:
    for text in progress(texts, desc="Measuring style"):
        yield {group: np.array([*values.values()]) for group, values in style.measure(text).items()}


def _counter(size: int) -> TermCounter:
    return memoised(
        ("style", size), lambda: TermCounter(lambda text: style.ngrams(style.words_of(text), size))
    )


def _quantile_of(values: np.ndarray, known: list[float]) -> np.ndarray:
    """A value that many training texts share gets the middle of its quantiles."""
    levels, level_of = np.unique(known, return_inverse=True)
    middles = np.bincount(level_of, _QUANTILES) / np.bincount(level_of)
    return np.asarray(np.interp(values, levels, middles))
