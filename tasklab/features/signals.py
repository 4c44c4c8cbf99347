"""How far a text departs from human writing of its own length, in the ways that machines do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tasklab.context import current
from tasklab.contracts import Direction
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.features import style
from tasklab.features.language_models import ModelPair, mean_and_spread, standardised
from tasklab.models.lm.statistics import STATISTICS, ScoredTokens, summarise
from tasklab.text.segments import Span
from tasklab.util.files import read_json, write_json
from tasklab.util.hashing import text_key
from tasklab.util.settings import FLAG, choice, number, setting
from tasklab.util.texts import per_text

# So that an address or a formula counts as one long word, and no more.
_LONGEST_WORD = 12
_OF_WORDS: dict[str, Callable[[Sequence[str]], float]] = {
    "mattr": style.mattr,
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
    "unrepetitive": {"mattr": 2, "lrr": 1, "word_length": 0.5},
}


@dataclass(frozen=True)
class Norm:
    """The human mean and standard deviation of some columns, at each of several lengths."""

    lengths: list[int]
    means: list[list[float]]
    spreads: list[list[float]]

    @classmethod
    def of(cls, samples: dict[int, np.ndarray]) -> Norm:
        means, spreads = zip(*map(mean_and_spread, samples.values()), strict=True)
        return cls(list(samples), list(means), list(spreads))

    def deviations(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        at, known = np.log(lengths.clip(min=1)), np.log(self.lengths)
        means, spreads = (
            np.stack([np.interp(at, known, column) for column in np.transpose(table)], axis=1)
            for table in (self.means, self.spreads)
        )
        return standardised(values, means, np.where((lengths > 0)[:, None], spreads, 0))


@dataclass
class Signals(ModelPair):
    """A signal is a weighted sum of measures, each in human standard deviations.

    Only the human training texts are learnt from. Machines differ from one another more than from
    people, so weights fitted to some generators point the wrong way for the next.
    """

    weights: dict[str, dict[str, float]] = setting(_WEIGHTS, "Each signal's measures and weights.")
    strongest_only: bool = setting(True, "False gives a column for each signal.", FLAG)
    by_length: bool = setting(True, "Compare with human texts cut to the same length.", FLAG)

    machine_is: ClassVar[Direction] = "higher"
    node: ClassVar[str] = "signals"
    version: ClassVar[int] = 1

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
        measured = self._measured(humans[:_MOST_HUMANS], with_prefixes=self.by_length)
        by_length = {n: [text[n] for text in measured if n in text] for n in self._lengths()}
        samples = {
            n: np.stack(rows) for n, rows in by_length.items() if len(rows) >= _FEWEST_HUMANS
        }
        samples = samples or {1: np.stack([text[None] for text in measured])}
        self._of_measures = Norm.of({n: rows[:, 1:] for n, rows in samples.items()})
        self._of_signals = Norm.of({n: self._sums(rows) for n, rows in samples.items()})

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return self._signals(np.stack([text[None] for text in self._measured(texts)]))

    def transform_spans(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> np.ndarray:
        read = zip(self._scorer().whole().read(texts), spans, strict=True)
        rows = [self._row(tokens.within(*span)) for tokens, wanted in read for span in wanted]
        return self._signals(np.stack(rows))

    def feature_names(self) -> list[str]:
        return ["strongest"] if self.strongest_only else list(self.weights)

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / "norms.json", [vars(self._of_measures), vars(self._of_signals)])

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._of_measures, self._of_signals = (Norm(**n) for n in read_json(folder / "norms.json"))

    def _signals(self, rows: np.ndarray) -> np.ndarray:
        signals = self._of_signals.deviations(self._sums(rows), rows[:, 0])
        return signals.max(axis=1, keepdims=True) if self.strongest_only else signals

    def _sums(self, rows: np.ndarray) -> np.ndarray:
        deviations = self._of_measures.deviations(rows[:, 1:], rows[:, 0])
        weights = [
            [signal.get(name, 0) for signal in self.weights.values()] for name in self._names()
        ]
        return np.asarray(deviations.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION) @ weights)

    def _names(self) -> list[str]:
        return sorted({name for weights in self.weights.values() for name in weights})

    def _lengths(self) -> list[int]:
        top = self.max_tokens - 1
        powers = (2**n for n in range(1, top.bit_length()) if 2**n < top)
        return [*powers, top] if self.by_length else []

    def _row(self, tokens: ScoredTokens) -> np.ndarray:
        """The number of tokens, and then the measures. Words are those that the model read."""
        words = style.words_of(tokens.passage())
        values = (
            summarise(tokens, [name])[0]
            if name in STATISTICS
            else (_OF_WORDS[name](words) if words else np.nan)
            for name in self._names()
        )
        return np.array([len(tokens), *values])

    def _measured(
        self, texts: Sequence[str], with_prefixes: bool = False
    ) -> list[dict[int | None, np.ndarray]]:
        """For each text its row, under None, and if asked those of its prefixes of each length."""

        def measure(new: list[str]) -> Iterator[dict[int | None, np.ndarray]]:
            for tokens in self._scorer().read(new):
                current().tally(_TOO_SHORT, [] if len(tokens) else [tokens.text])
                lengths = [n for n in self._lengths() if with_prefixes and n <= len(tokens)]
                yield {n: self._row(tokens.first(n)) for n in (None, *lengths)}

        return per_text((self._memo_name(), with_prefixes), texts, measure)

    def _statistics(self) -> list[str]:
        return [name for name in self._names() if name in STATISTICS]
