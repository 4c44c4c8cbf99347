"""Everything that is measured on one labelled split: scores, intervals, classes and slices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tasklab.data.rows import column, numbers
from tasklab.data.task import Task
from tasklab.evaluation.boundary import mae_interval
from tasklab.evaluation.intervals import intervals, wilson
from tasklab.evaluation.metrics import confusion_matrix, per_class, score

if TYPE_CHECKING:
    from datasets import Dataset

_LENGTH_BOUNDS = (50, 100, 200, 400, 800)
_LENGTH_NAMES = ("0-49", "50-99", "100-199", "200-399", "400-799", "800+")
_MAX_SLICES = 50


def assess(
    task: Task, rows: Dataset, probabilities: np.ndarray, languages: Mapping[str, str]
) -> dict[str, Any]:
    """The keys are those of result.json, where each maps a split to its value here."""
    truth = numbers(rows, "label")
    scores = score(task, truth, probabilities)
    predicted, units = task.decode(probabilities), numbers(rows, "unit")
    details: dict[str, Any]
    if task.is_boundary:
        details = {"intervals": {"mae": mae_interval(truth, predicted, units)}}
    else:
        confusion = confusion_matrix(task, truth, predicted)
        bounds = intervals(task, truth, probabilities, units)
        details = {
            "thresholds": scores.thresholds,
            "intervals": {name: bounds[name] for name in bounds if name in scores.values},
            "per_class": per_class(task, confusion),
            "confusion": confusion.tolist(),
        }
    return {
        "metrics": scores.values,
        "undefined": scores.undefined,
        **details,
        "slices": {
            kind: {
                name: _slice(task, truth[members], probabilities[members])
                for name, members in slices.items()
            }
            for kind, slices in _slices(rows, languages).items()
        },
    }


def _slice(task: Task, truth: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    scores = score(task, truth, probabilities)
    found = {"rows": len(truth), "metrics": scores.values, "undefined": scores.undefined}
    if task.is_boundary:
        return found
    return found | {"accuracy_interval": wilson(task.decode(probabilities) == truth)}


def _slices(rows: Dataset, language_of: Mapping[str, str]) -> dict[str, dict[str, np.ndarray]]:
    sources = column(rows, "source")
    languages = [language_of.get((source or "").casefold()) for source in sources]
    columns = {"source": sources, "generator": column(rows, "model")}
    if set(languages) - {None, "english"}:
        columns["language"] = languages
    slices = {kind: _by_value(values) for kind, values in columns.items() if any(values)}
    words = [len(text.split()) for text in column(rows, "text")]
    bands = np.searchsorted(_LENGTH_BOUNDS, words, side="right")
    slices["length"] = {f"{_LENGTH_NAMES[band]} words": bands == band for band in np.unique(bands)}
    return slices


def _by_value(values: list[str | None]) -> dict[str, np.ndarray]:
    common = {value for value, _ in Counter(values).most_common(_MAX_SLICES)}
    names = np.array([(v or "(unknown)") if v in common else "(other)" for v in values], object)
    return {name: names == name for name in sorted(set(names))}
