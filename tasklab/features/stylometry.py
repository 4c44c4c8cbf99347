"""Measures of style, each as its quantile among the training texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tasklab.context import memoised
from tasklab.contracts import Form
from tasklab.data.rows import Dataset, column
from tasklab.features import style
from tasklab.features.tokenising import TermCounter
from tasklab.util.console import progress
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import choice, list_of, setting
from tasklab.util.texts import per_text

GROUPS = (
    *("burstiness", "diversity", "repetition", "punctuation", "readability"),
    *("frequencies", "function_words"),
)
# Only the commonest terms: a rare one would look familiar in the very text that it came from.
_BANDS = {1: (100, 1000), 2: (100, 1000)}
_FUNCTION_WORDS = 60
_QUANTILES = np.linspace(0, 1, 101)


@dataclass
class Stylometry:
    """Quantiles lie between 0 and 1, so they can stand beside any features, under any head."""

    groups: list[str] = setting([*GROUPS], "What to measure.", list_of(choice(*GROUPS)))

    yields: ClassVar[Form] = "dense"
    learns_from_texts_alone: ClassVar[bool] = True
    version: ClassVar[int] = 1

    def fit(self, rows: Dataset) -> None:
        texts = column(rows, "text")
        self._common = {}
        if {"frequencies", "function_words"}.intersection(self.groups):
            self._common = {
                str(size): list(_counter(size).commonest(texts, bands[-1]))
                for size, bands in _BANDS.items()
            }
        self._quantiles = np.quantile(self.measure(texts), _QUANTILES, axis=0).T

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        pairs = zip(self.measure(texts).T, self._quantiles, strict=True)
        return np.stack([_quantile_of(values, known) for values, known in pairs], axis=1)

    def measure(self, texts: Sequence[str]) -> np.ndarray:
        """The measures in their own units."""
        known = per_text("style", texts, _measured)
        counted = {"frequencies": self._frequencies, "function_words": self._function_words}
        return np.hstack(
            [
                counted[group](texts) if group in counted else [groups[group] for groups in known]
                for group in self.groups
            ]
        )

    def feature_names(self) -> list[str]:
        names = {group: list(measures) for group, measures in style.measure("").items()}
        if self._common:
            bands = ((size, band) for size in _BANDS for band in _BANDS[size])
            names["frequencies"] = [f"commonest {band} {size}-grams" for size, band in bands]
            words = self._stop_words()[:_FUNCTION_WORDS]
            names["function_words"] = ["function words", *(f"word {word}" for word in words)]
        return [name for group in self.groups for name in names[group]]

    def save(self, folder: Path) -> None:
        state = {"common": self._common, "quantiles": self._quantiles.tolist()}
        write_json(folder / "stylometry.json", state)

    def load(self, folder: Path) -> None:
        state = read_json(folder / "stylometry.json")
        self._common, self._quantiles = state["common"], np.array(state["quantiles"])

    def _frequencies(self, texts: Sequence[str]) -> np.ndarray:
        """The shares of a text's words, and pairs of words, that are among the commonest."""
        columns = []
        for size, bands in _BANDS.items():
            shares = _counter(size).shares(texts, self._common[str(size)])
            columns += [shares[:, :band].sum(axis=1) for band in bands]
        return np.stack(columns, axis=1)

    def _stop_words(self) -> list[str]:
        return [word for word in self._common["1"] if word in ENGLISH_STOP_WORDS]

    def _function_words(self, texts: Sequence[str]) -> np.ndarray:
        shares = _counter(1).shares(texts, self._stop_words())
        return np.column_stack([shares.sum(axis=1), shares[:, :_FUNCTION_WORDS].toarray()])


def _measured(texts: list[str]) -> Iterator[dict[str, np.ndarray]]:
    for text in progress(texts, desc="Measuring style"):
        yield {group: np.array([*values.values()]) for group, values in style.measure(text).items()}


def _counter(size: int) -> TermCounter:
    return memoised(
        ("style", size), lambda: TermCounter(lambda text: style.ngrams(style.words_of(text), size))
    )


def _quantile_of(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A value that many training texts share gets the middle of its quantiles."""
    levels, level_of = np.unique(known, return_inverse=True)
    middles = np.bincount(level_of, _QUANTILES) / np.bincount(level_of)
    return np.asarray(np.interp(values, levels, middles))
