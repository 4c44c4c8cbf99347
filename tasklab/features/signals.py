"""How far a text departs from human writing of its own length, in the ways that machines do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tasklab.context import current
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.features import stylometry
from tasklab.features.pretrained import ModelPair, mean_and_spread, standardised
from tasklab.models.statistics import STATISTICS, ScoredTokens, summarise
from tasklab.text.segments import Span
from tasklab.util.hashing import text_key
from tasklab.util.settings import FLAG, choice, number, setting

# So that an address or a formula counts as one long word, and no more.
_LONGEST_WORD = 12
_OF_WORDS: dict[str, Callable[[Sequence[str]], float]] = {
    "mattr": stylometry.mattr,
    "word_length": lambda words: sum(min(len(w), _LONGEST_WORD) for w in words) / len(words),
}
MEASURES = (*(name for name, statistic in STATISTICS.items() if statistic.width == 1), *_OF_WORDS)
# Enough to know a mean to within a fortieth of a standard deviation.
_MOST_HUMANS = 2000
_FEWEST_HUMANS = 10
# No single measure may decide alone.
_LARGEST_DEVIATION = 4
_TOO_SHORT = "signals: texts too short to be measured, which are taken to be typical of humans"

_WEIGHTS = {
    "predictable": {"binoculars": -1, "word_length": 0.5},
    "polished": {"binoculars": -1, "entropy_shift": -1, "lrr": 1, "mattr": 1, "word_length": 2},
    "unrepetitive": {"mattr": 2, "lrr": 0.5, "log_rank": -1},
}


@dataclass
class Signals(ModelPair):
    """A signal is a weighted sum of measures, each in human standard deviations.

    Only the human training texts are learnt from. Machines differ from one another more than from
    people, so weights fitted to some generators point the wrong way for the next.
    """

    weights: dict[str, dict[str, float]] = setting(_WEIGHTS, "Each signal's measures and weights.")
    strongest_only: bool = setting(True, "If false, each signal is a feature.", FLAG)
    by_length: bool = setting(True, "Compare with human texts cut to the same length.", FLAG)

    machine_is = "higher"
    state_file = "norms.json"
    node = "signals"
    version = 1

    def prepare(self) -> dict[str, Any]:
        require(
            isinstance(self.weights, dict)
            and self.weights
            and all(isinstance(signal, dict) and signal for signal in self.weights.values()),
            "signals.weights must map each signal's name to its measures and their weights.",
        )
        for signal, weights in self.weights.items():
            for name, weight in weights.items():
                choice(*MEASURES).check(f"Each key of signals.weights.{signal}", name)
                number(-1000, below=1000).check(f"signals.weights.{signal}.{name}", weight)
        return super().prepare()

    def fit(self, rows: Dataset) -> None:
        pairs = zip(column(rows, "text"), numbers(rows, "label"), strict=True)
        # By their digests, so that the folds choose mostly the same texts.
        humans = sorted((text for text, label in pairs if label == HUMAN), key=text_key)
        require(humans, "features=signals needs human training rows.")
        humans = humans[:_MOST_HUMANS]
        prefixes = self._once(self._prefixes, humans) if self.by_length else []
        by_length = {n: [text[n] for text in prefixes if n in text] for n in self._lengths()}
        samples = {n: np.stack(own) for n, own in by_length.items() if len(own) >= _FEWEST_HUMANS}
        samples = samples or {1: np.stack(self._once(self._measure, humans))}
        # The norm of the measures, and then that of the signals, which rests on it.
        self._state = [_norm({n: sample[:, 1:] for n, sample in samples.items()})]
        self._state.append(_norm({n: self._sums(sample) for n, sample in samples.items()}))

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return self._signals(np.stack(self._once(self._measure, texts)))

    def transform_spans(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> np.ndarray:
        read = self._scorer().read_spans(texts, spans)
        return self._signals(np.stack([self._row(tokens) for tokens in read]))

    def feature_names(self) -> list[str]:
        return ["strongest"] if self.strongest_only else list(self.weights)

    def _signals(self, rows: np.ndarray) -> np.ndarray:
        signals = _deviations(self._state[1], self._sums(rows), rows[:, 0])
        return signals.max(axis=1, keepdims=True) if self.strongest_only else signals

    def _sums(self, rows: np.ndarray) -> np.ndarray:
        deviations = _deviations(self._state[0], rows[:, 1:], rows[:, 0])
        weights = [[own.get(name, 0) for own in self.weights.values()] for name in self._names()]
        return np.asarray(deviations.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION) @ weights)

    def _names(self) -> list[str]:
        return sorted({name for weights in self.weights.values() for name in weights})

    def _lengths(self) -> list[int]:
        top = self.max_tokens - 1
        return [*(2**n for n in range(1, top.bit_length()) if 2**n < top), top]

    def _needs_partner(self) -> bool:
        return any(STATISTICS[name].needs_partner for name in self._names() if name in STATISTICS)

    def _measure(self, texts: list[str]) -> Iterator[np.ndarray]:
        read = self._scorer().read(texts)
        current().tally(_TOO_SHORT, [tokens.text for tokens in read if not len(tokens)])
        return map(self._row, read)

    def _prefixes(self, texts: list[str]) -> Iterator[dict[int, np.ndarray]]:
        for tokens in self._scorer().read(texts):
            yield {n: self._row(tokens.first(n)) for n in self._lengths() if n <= len(tokens)}

    def _row(self, tokens: ScoredTokens) -> np.ndarray:
        """The number of tokens, and then the measures. Words are those that the model read."""
        words = stylometry.words_of(tokens.passage())
        values = (
            summarise(tokens, [name])[0]
            if name in STATISTICS
            else (_OF_WORDS[name](words) if words else np.nan)
            for name in self._names()
        )
        return np.array([len(tokens), *values])


def _norm(samples: dict[int, np.ndarray]) -> dict[str, Any]:
    """The human mean and standard deviation of some columns, at each of several lengths."""
    means, spreads = zip(*map(mean_and_spread, samples.values()), strict=True)
    return {"lengths": list(samples), "means": means, "spreads": spreads}


def _deviations(norm: dict[str, Any], values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    at, known = np.log(lengths.clip(min=1)), np.log(norm["lengths"])
    means, spreads = (
        np.stack([np.interp(at, known, column) for column in np.transpose(table)], axis=1)
        for table in (norm["means"], norm["spreads"])
    )
    return standardised(values, means, np.where((lengths > 0)[:, None], spreads, 0))
