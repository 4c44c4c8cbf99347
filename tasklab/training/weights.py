"""How much each training row counts."""

from dataclasses import dataclass

import numpy as np

from tasklab.data.rows import Dataset, column, numbers
from tasklab.errors import require
from tasklab.util.settings import POSITIVE, Rule, choice, list_of, setting

GROUP_COLUMNS = ("source", "model", "group")
_WEIGHTS = Rule(
    "balanced, or a list of numbers above 0",
    lambda v: v == "balanced" or list_of(POSITIVE).allows(v),
)


@dataclass(kw_only=True)
class RowWeighting:
    """The keys of a head that can weigh its rows."""

    class_weights: str | list[float] | None = setting(
        None, "`balanced`, or a list with a weight for each class.", _WEIGHTS
    )
    group_weights: str | None = setting(
        None, "Weight all values of this column equally within each class.", choice(*GROUP_COLUMNS)
    )

    @property
    def sets_threshold(self) -> bool:
        return isinstance(self.class_weights, list)

    def row_weights(self, rows: Dataset) -> np.ndarray:
        """With a mean of 1."""
        labels, weights = numbers(rows, "label"), np.ones(len(rows))
        totals = np.bincount(labels).astype(np.float64)
        if self.group_weights:
            cells = labels * len(rows) + groups_of(rows, self.group_weights, "head.group_weights")
            _, cell_of, sizes = np.unique(cells, return_inverse=True, return_counts=True)
            weights /= sizes[cell_of]
        if isinstance(self.class_weights, list):
            require(
                len(self.class_weights) == len(totals),
                f"head.class_weights has {len(self.class_weights)} numbers, and the training rows "
                f"have {len(totals)} classes.",
            )
            totals *= self.class_weights
        elif self.class_weights:
            totals[:] = 1
        weights *= (totals / np.bincount(labels, weights))[labels]
        return np.asarray(weights / weights.mean())


def groups_of(rows: Dataset, name: str, key: str) -> np.ndarray:
    """A number for each row's value in the column `name`."""
    values, groups = np.unique([value or "" for value in column(rows, name)], return_inverse=True)
    require(
        len(values) > 1,
        f"{key}={name} needs training rows with at least two values of `{name}`. Under "
        f"cv=by_{name}, that takes three in all.",
    )
    return groups
