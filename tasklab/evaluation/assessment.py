"""Everything that is measured on one labelled split: scores, intervals, classes and slices."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.intervals import wilson
from tasklab.evaluation.tasks.base import Evaluation, Scores

_LENGTH_BOUNDS = (50, 100, 200, 400, 800)
_LENGTH_NAMES = ("0-49", "50-99", "100-199", "200-399", "400-799", "800+")
_MAX_SLICES = 50


class Slice(Struct, omit_defaults=True):
    rows: int
    metrics: dict[str, float]
    undefined: dict[str, str]
    accuracy_interval: list[float] | None = None


@dataclass(frozen=True)
class Assessment:
    scores: Scores
    intervals: dict[str, list[float]]
    confusion: np.ndarray | None
    slices: dict[str, dict[str, Slice]]


def assess(
    evaluation: Evaluation, facts: GoldRows, probabilities: np.ndarray, languages: Mapping[str, str]
) -> Assessment:
    """`languages` gives the language that a `source` stands for."""
    truth = facts.labels
    scores = evaluation.score(truth, probabilities)
    bounds = evaluation.intervals(truth, probabilities, facts.units)

    def sliced(members: np.ndarray) -> Slice:
        found, count = evaluation.score(truth[members], probabilities[members]), int(members.sum())
        accuracy = found.values.get("accuracy")
        interval = None if accuracy is None else wilson(round(accuracy * count), count)
        return Slice(count, found.values, found.undefined, interval)

    return Assessment(
        scores,
        {name: bounds[name] for name in bounds if name in scores.values},
        evaluation.confusion(truth, evaluation.task.decode(probabilities)),
        {
            kind: {name: sliced(members) for name, members in slices.items()}
            for kind, slices in _slices(facts, languages).items()
        },
    )


def _slices(facts: GoldRows, language_of: Mapping[str, str]) -> dict[str, dict[str, np.ndarray]]:
    columns = dict(facts.columns)
    languages = [language_of.get((source or "").casefold()) for source in columns["source"]]
    if set(languages) - {None, "english"}:
        columns["language"] = languages
    slices = {kind: _by_value(values) for kind, values in columns.items() if any(values)}
    bands = np.searchsorted(_LENGTH_BOUNDS, facts.words, side="right")
    slices["length"] = {f"{_LENGTH_NAMES[band]} words": bands == band for band in np.unique(bands)}
    return slices


def _by_value(values: list[str | None]) -> dict[str, np.ndarray]:
    common = {value for value, _ in Counter(values).most_common(_MAX_SLICES)}
    names = [(v or "(unknown)") if v in common else "(other)" for v in values]
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    coded = np.array([numbers[name] for name in names])
    return {name: coded == number for name, number in numbers.items()}
