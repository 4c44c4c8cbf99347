"""Scored rows, whether a split of a run or an evaluation, and how two sets of them compare."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tasklab.evaluation.intervals import resampled_p_value
from tasklab.evaluation.significance import over_seeds, paired_p_value, seeds_p_value
from tasklab.evaluation.tasks.base import Evaluation
from tasklab.record.evaluation import Evaluated
from tasklab.record.run import Run


@dataclass
class Scored:
    evaluation: Evaluation
    metrics: Mapping[str, float]
    intervals: Mapping[str, Sequence[float]]
    read: Callable[[], list[dict[str, Any]]]
    left_out: int = 0

    @classmethod
    def of_split(cls, run: Run, split: str) -> "Scored":
        def read() -> list[dict[str, Any]]:
            pairs = zip(run.truth(split), run.predictions(split), strict=True)
            return [truth | {"gold": truth["label"]} | row for truth, row in pairs]

        record = run.record
        return cls(
            record.dataset.evaluation(), record.metrics[split], record.intervals[split], read
        )

    @classmethod
    def of_evaluation(cls, found: Evaluated) -> "Scored":
        cell = found.cell
        return cls(cell.evaluation(), cell.metrics, cell.intervals, found.rows, cell.left_out)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """Each prediction, with `gold` and `unit`."""
        return self.read()


Seeds = Sequence[Scored]
"""Of runs that differ only in their seed."""


def mean(seeds: Seeds, metric: str) -> float | None:
    values = [scored.metrics[metric] for scored in seeds if metric in scored.metrics]
    return float(np.mean(values)) if values else None


def interval(seeds: Seeds, metric: str) -> list[float] | None:
    if not seeds or not all(metric in scored.intervals for scored in seeds):
        return None
    values, bounds = zip(*((s.metrics[metric], s.intervals[metric]) for s in seeds), strict=True)
    return over_seeds(values, bounds, seeds[0].evaluation.headline.highest)


def difference(first: Seeds, second: Seeds, metric: str) -> tuple[float, bool] | None:
    """A p-value, and whether `first` is the better, on the rows that both scored.

    A difference must show beyond the choice of rows, and beyond that of seeds. None where the
    metric cannot be resampled.
    """
    evaluation = first[0].evaluation
    shared = set.intersection(*({str(row["id"]) for row in s.rows} for s in (*first, *second)))
    if not shared or evaluation != second[0].evaluation:
        return None
    sides = [
        [[r for r in s.rows if str(r["id"]) in shared] for s in seeds] for seeds in (first, second)
    ]
    truth, units = (np.array([row[key] for row in sides[0][0]]) for key in ("gold", "unit"))
    sign = evaluation.metrics[metric].sign
    if metric == evaluation.headline.objective:
        labels = [np.array([[row["label"] for row in rows] for rows in side]) for side in sides]
        by_row = [evaluation.row_objectives(truth, side) for side in labels]
        by_seed = [side.mean(axis=1).tolist() for side in by_row]
        p = paired_p_value(by_row[0].mean(axis=0), by_row[1].mean(axis=0), units)
    else:
        probabilities = evaluation.task.probabilities_in
        scorers = [[evaluation.weighted(truth, probabilities(r)) for r in side] for side in sides]

        def scores(weights: np.ndarray) -> list[list[float]]:
            return [
                [sign * score(weights).get(metric, np.nan) for score in side] for side in scorers
            ]

        if np.isnan((by_seed := scores(np.ones(len(truth))))[0][0]):
            return None
        p = resampled_p_value(lambda w: float(np.diff([np.mean(s) for s in scores(w)])[0]), units)
    return max(p, seeds_p_value(*by_seed)), bool(np.mean(by_seed[0]) > np.mean(by_seed[1]))
