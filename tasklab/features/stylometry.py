"""Measures of style, each as its quantile among the training texts."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tasklab.context import memoised
from tasklab.data.rows import Dataset, column
from tasklab.features import BaseExtractor
from tasklab.features.tokenising import TermCounter, split_words
from tasklab.text.segments import sentence_spans
from tasklab.util.console import progress
from tasklab.util.settings import choice, list_of, setting
from tasklab.util.texts import per_text

_MARKS = ",.;:!?-()\"'/"
_SYLLABLE = re.compile(r"[aeiouy]+")
_MATTR_WINDOW = 50
_MTLD_FLOOR = 0.72
_HDD_DRAWS = 42


def words_of(text: str) -> list[str]:
    return [word for word in split_words(text) if word[-1].isalnum()]


def measure(text: str) -> dict[str, dict[str, float]]:
    """For each group of measures, their names and values. All are finite for any text."""
    words = words_of(text) or [""]
    sentences = [len(words_of(text[start:end])) for start, end in sentence_spans(text)]
    lengths = np.array([length for length in sentences if length] or [1])
    return {
        "burstiness": burstiness(lengths),
        "diversity": diversity(words),
        "repetition": repetition(text, words),
        "punctuation": punctuation(text, len(words)),
        "readability": readability(words, float(lengths.mean())),
    }


def burstiness(lengths: np.ndarray) -> dict[str, float]:
    steps = np.abs(np.diff(lengths))
    return {
        "sentence_length": lengths.mean(),
        "sentence_length_sd": lengths.std(),
        "sentence_length_variation": lengths.std() / lengths.mean(),
        "sentence_length_step": steps.sum() / max(1, len(steps)) / lengths.mean(),
    }


def diversity(words: Sequence[str]) -> dict[str, float]:
    counts = np.array(list(Counter(words).values()))
    return {
        "ttr": len(counts) / len(words),
        "mattr": mattr(words),
        "mtld": (_mtld_pass(words) + _mtld_pass(words[::-1])) / 2,
        "hdd": hdd(counts),
        "hapax_share": float((counts == 1).mean()),
    }


def mattr(words: Sequence[str]) -> float:
    """The mean type-token ratio of a moving window (Covington and McFall, 2010)."""
    size = min(_MATTR_WINDOW, len(words))
    windows = len(words) - size + 1
    last_seen: dict[str, int] = {}
    total = 0
    for position, word in enumerate(words):
        # The windows in which this is the word's first occurrence.
        earliest = max(last_seen.get(word, -1) + 1, position - size + 1)
        total += max(0, min(position, windows - 1) - earliest + 1)
        last_seen[word] = position
    return total / (size * windows)


def _mtld_pass(words: Sequence[str]) -> float:
    """How many words it takes for the type-token ratio to fall (McCarthy and Jarvis, 2010)."""
    factors, length, ratio = 0, 0, 1.0
    seen: set[str] = set()
    for word in words:
        seen.add(word)
        length += 1
        if (ratio := len(seen) / length) <= _MTLD_FLOOR:
            factors, length, ratio, seen = factors + 1, 0, 1.0, set()
    return len(words) / ((factors + (1 - ratio) / (1 - _MTLD_FLOOR)) or 1)


def hdd(counts: np.ndarray) -> float:
    """The expected type-token ratio of 42 words drawn at random."""
    total = counts.sum()
    draws, others = min(_HDD_DRAWS, total), total - counts
    can_miss = others[others >= draws]
    ways = gammaln(can_miss + 1) - gammaln(can_miss - draws + 1)
    missed = np.exp(ways - gammaln(total + 1) + gammaln(total - draws + 1))
    return float((len(counts) - missed.sum()) / draws)


def ngrams(words: Sequence[str], size: int) -> list[str]:
    return [" ".join(words[start : start + size]) for start in range(len(words) - size + 1)]


def repetition(text: str, words: Sequence[str]) -> dict[str, float]:
    grams = {size: ngrams(words, size) or [""] for size in (2, 3, 4)}
    encoded = text.encode()
    return {
        f"repeated_{n}grams": 1 - len(set(terms)) / len(terms) for n, terms in grams.items()
    } | {"compression": len(encoded) / len(zlib.compress(encoded))}


def punctuation(text: str, words: int) -> dict[str, float]:
    return {f"mark {mark}": text.count(mark) / words for mark in _MARKS} | {
        "capitals": sum(map(str.isupper, text)) / words,
        "digits": sum(map(str.isdigit, text)) / words,
    }


def readability(words: Sequence[str], sentence_length: float) -> dict[str, float]:
    """Syllables are runs of vowels, less a silent e. The formulas are for English."""
    syllables = np.array([max(1, len(_SYLLABLE.findall(w.removesuffix("e")))) for w in words])
    letters = np.array([len(word) for word in words])
    return {
        "word_length": letters.mean(),
        "word_length_sd": letters.std(),
        "flesch": 206.835 - 1.015 * sentence_length - 84.6 * syllables.mean(),
        "flesch_kincaid": 0.39 * sentence_length + 11.8 * syllables.mean() - 15.59,
        "automated_readability": 4.71 * letters.mean() + 0.5 * sentence_length - 21.43,
        "gunning_fog": 0.4 * (sentence_length + 100 * (syllables >= 3).mean()),
    }


GROUPS = (
    *("burstiness", "diversity", "repetition", "punctuation", "readability"),
    *("frequencies", "function_words"),
)
_COUNTED = {"frequencies", "function_words"}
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
        sizes = _SIZES if _COUNTED.intersection(self.groups) else ()
        common = {str(size): list(_counter(size).commonest(texts, _BANDS[-1])) for size in sizes}
        self._state = {"common": common}
        self._state["quantiles"] = np.quantile(self._values(texts), _QUANTILES, axis=0).T.tolist()

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        columns = map(_quantile_of, self._values(texts).T, self._state["quantiles"])
        return np.stack(list(columns), axis=1)

    def feature_names(self) -> list[str]:
        names = {group: list(measures) for group, measures in measure("").items()}
        names["frequencies"] = [f"commonest {band} {n}-grams" for n in _SIZES for band in _BANDS]
        words = self._stop_words()[:_FUNCTION_WORDS]
        names["function_words"] = ["function words", *(f"word {word}" for word in words)]
        return [name for group in self.groups for name in names[group]]

    def _values(self, texts: Sequence[str]) -> np.ndarray:
        """The measures in their own units."""
        is_counted = _COUNTED.issuperset(self.groups)
        measured = [] if is_counted else per_text("style", texts, _measured)
        return np.column_stack(
            [
                self._counted(group, texts) if group in _COUNTED else [m[group] for m in measured]
                for group in self.groups
            ]
        )

    def _counted(self, group: str, texts: Sequence[str]) -> np.ndarray:
        if group == "function_words":
            shares = _counter(1).shares(texts, self._stop_words())
            return np.column_stack([shares.sum(axis=1), shares[:, :_FUNCTION_WORDS].toarray()])
        # The shares of a text's words, and pairs of words, that are among the commonest.
        sizes = (_counter(n).shares(texts, self._state["common"][str(n)]) for n in _SIZES)
        return np.column_stack([of[:, :band].sum(axis=1) for of in sizes for band in _BANDS])

    def _stop_words(self) -> list[str]:
        return [word for word in self._state["common"].get("1", ()) if word in ENGLISH_STOP_WORDS]


def _measured(texts: list[str]) -> Iterator[dict[str, np.ndarray]]:
    for text in progress(texts, desc="Measuring style"):
        yield {group: np.array([*values.values()]) for group, values in measure(text).items()}


def _counter(size: int) -> TermCounter:
    return memoised(("style", size), lambda: TermCounter(lambda text: ngrams(words_of(text), size)))


def _quantile_of(values: np.ndarray, known: list[float]) -> np.ndarray:
    """A value that many training texts share gets the middle of its quantiles."""
    levels, level_of = np.unique(known, return_inverse=True)
    middles = np.bincount(level_of, _QUANTILES) / np.bincount(level_of)
    return np.asarray(np.interp(values, levels, middles))
