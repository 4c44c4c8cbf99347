"""Rates and AUROC with their 95% intervals."""

from typing import Any

import numpy as np

from tasklab.evaluation.intervals import newcombe, rate_of, resampled, widest
from tasklab.evaluation.metrics import Ranking
from tasklab.evaluation.thresholds import threshold_at_fpr


def auroc(human: np.ndarray, machine: np.ndarray) -> float:
    return _ranking(human, machine).auroc()


def _ranking(human: np.ndarray, machine: np.ndarray) -> Ranking:
    return Ranking(np.repeat([False, True], [len(human), len(machine)]), np.r_[human, machine])


def separation(
    human: np.ndarray, machine: np.ndarray, units: np.ndarray, fpr: float
) -> dict[str, Any]:
    """AUROC, and recall at the humans' threshold. `units` are those of both sides, humans first.

    The threshold is set anew in each resample, since with few humans it is the larger doubt.
    """
    ranking = _ranking(human, machine)

    def measure(drawn: np.ndarray) -> dict[str, float]:
        if not (drawn[: len(human)].any() and drawn[len(human) :].any()):
            return {}
        return ranking.scores({"recall": fpr}, drawn)

    bounds = resampled(measure, units)
    recall = rate_of(machine > threshold_at_fpr(human, fpr))
    recall["interval"] = widest(recall["interval"], bounds["recall"])
    value = ranking.auroc()
    interval = widest(bounds["auroc"], newcombe(value, len(human), len(machine)))
    return {"auroc": {"value": value, "interval": interval}, "recall": recall}


def variation(human: np.ndarray, machine: np.ndarray) -> float:
    """The most that one threshold separates: a lower bound on the texts' total variation."""
    levels = np.concatenate([human, machine])
    below = [np.sort(side).searchsorted(levels, "right") / len(side) for side in (human, machine)]
    return float(np.abs(below[0] - below[1]).max())


def auroc_bound(total_variation: float) -> float:
    """The most that any detector can reach (Sadasivan et al., 2023)."""
    return 0.5 + total_variation - total_variation**2 / 2
