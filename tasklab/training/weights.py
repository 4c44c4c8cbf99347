"""How much each training row counts."""

from functools import partial

import numpy as np

from tasklab.data.rows import Dataset, column, numbers
from tasklab.errors import require
from tasklab.util.settings import POSITIVE, Rule, choice, list_of, setting

GROUP_COLUMNS = ("source", "model", "group")
_WEIGHTS = Rule(
    "balanced, or a list of numbers above 0",
    lambda v: v == "balanced" or list_of(POSITIVE).allows(v),
)
CLASS_WEIGHTS = partial(setting, None, "How much each class counts.", _WEIGHTS)
GROUP_WEIGHTS = partial(
    setting, None, "Within a class, each value of this column counts alike.", choice(*GROUP_COLUMNS)
)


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
