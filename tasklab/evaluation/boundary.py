"""Scores for predicted boundaries. All errors are in words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tasklab.data.boundaries import without_line_breaks
from tasklab.data.rows import column, numbers
from tasklab.evaluation.intervals import resampled

if TYPE_CHECKING:
    from datasets import Dataset

FLAT_MAE = "mae_without_line_breaks"


def mae_interval(truth: np.ndarray, predicted: np.ndarray, units: np.ndarray) -> list[float]:
    errors = np.abs(truth - predicted)
    return resampled(lambda weights: {"mae": np.average(errors, weights=weights)}, units)["mae"]


def trivial_guesses(train: Dataset, rows: Dataset) -> dict[str, np.ndarray]:
    """The training median; and the word after the last carriage return, where there is one."""
    median = int(np.median(numbers(train, "label")))
    texts = column(rows, "text")
    after_return = [text.count(" ", 0, text.rfind("\r")) + 1 for text in texts]
    return {
        "median": np.full(len(rows), median),
        "formatting": np.where(["\r" in text for text in texts], after_return, median),
    }


def flat_mae(rows: Dataset, predict: Callable[[Sequence[str]], list[dict[str, Any]]]) -> float:
    """The MAE when the detector gets single spaces only, still counted in the original words."""
    texts, origins = zip(*map(without_line_breaks, column(rows, "text")), strict=True)
    predicted = [own[row["label"]] for own, row in zip(origins, predict(texts), strict=True)]
    return float(np.abs(numbers(rows, "label") - predicted).mean())
