"""How much each training row counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tasklab.data.rows import column, numbers
from tasklab.errors import require, require_choice, require_number

if TYPE_CHECKING:
    from datasets import Dataset

GROUP_COLUMNS = ("source", "model", "group")


def check_weights(class_weights: object, group_weights: object) -> None:
    if isinstance(class_weights, list):
        for weight in class_weights:
            require_number("Each of head.class_weights", weight, 1e-12)
    else:
        require(
            class_weights in (None, "balanced"),
            f"head.class_weights must be balanced or a list of numbers, not {class_weights!r}.",
        )
    require_choice("head.group_weights", group_weights, None, *GROUP_COLUMNS)


def groups_of(rows: Dataset, name: str, key: str) -> np.ndarray:
    """A number for each row's value in the column `name`."""
    values, groups = np.unique([value or "" for value in column(rows, name)], return_inverse=True)
    require(
        len(values) > 1,
        f"{key}={name} needs training rows with at least two values of `{name}`. Under "
        f"cv=by_{name}, that takes three in all.",
    )
    return groups


def row_weights(
    rows: Dataset, class_weights: str | list[float] | None, group_weights: str | None
) -> np.ndarray:
    """With a mean of 1. Within each class, every group of `group_weights` counts alike."""
    labels, weights = numbers(rows, "label"), np.ones(len(rows))
    totals = np.bincount(labels).astype(np.float64)
    if group_weights:
        cells = labels * len(rows) + groups_of(rows, group_weights, "head.group_weights")
        _, cell_of, sizes = np.unique(cells, return_inverse=True, return_counts=True)
        weights /= sizes[cell_of]
    if isinstance(class_weights, list):
        require(
            len(class_weights) == len(totals),
            f"head.class_weights has {len(class_weights)} numbers, and the training rows have "
            f"{len(totals)} classes.",
        )
        totals *= class_weights
    elif class_weights:
        totals[:] = 1
    weights *= (totals / np.bincount(labels, weights))[labels]
    return np.asarray(weights / weights.mean())
