"""Rates and AUROC with their 95% intervals."""

from typing import Any

import numpy as np
from scipy.stats import binomtest

from tasklab.evaluation.intervals import resampled
from tasklab.evaluation.thresholds import threshold_at_fpr


def exact_rate(flags: np.ndarray) -> dict[str, Any]:
    """With the interval of Clopper and Pearson."""
    counts = {"flagged": int(flags.sum()), "of": len(flags)}
    if not len(flags):
        return counts | {"value": None, "interval": None}
    interval = binomtest(counts["flagged"], len(flags)).proportion_ci(method="exact")
    return counts | {"value": float(flags.mean()), "interval": list(map(float, interval))}


def auroc(human: np.ndarray, machine: np.ndarray) -> float:
    ranked = np.sort(human)
    below = ranked.searchsorted(machine, "left") + ranked.searchsorted(machine, "right")
    return float(below.mean() / (2 * len(human)))


def separation(
    human: np.ndarray, machine: np.ndarray, units: np.ndarray, fpr: float
) -> dict[str, Any]:
    """AUROC, and recall at the humans' threshold. `units` are those of both sides, humans first.

    The threshold is set anew in each resample, since with few humans it is the larger doubt.
    """

    def measure(drawn: np.ndarray) -> dict[str, float]:
        own, other = human.repeat(drawn[: len(human)]), machine.repeat(drawn[len(human) :])
        if not (len(own) and len(other)):
            return {}
        recall = float((other > threshold_at_fpr(own, fpr)).mean())
        return {"auroc": auroc(own, other), "recall": recall}

    bounds = resampled(measure, units)
    recall = exact_rate(machine > threshold_at_fpr(human, fpr))
    both = [*recall["interval"], *bounds["recall"]]
    return {
        "auroc": {"value": auroc(human, machine), "interval": bounds["auroc"]},
        "recall": recall | {"interval": [min(both), max(both)]},
    }


def variation(human: np.ndarray, machine: np.ndarray) -> float:
    """The most that one threshold separates: a lower bound on the texts' total variation."""
    levels = np.concatenate([human, machine])
    below = [np.sort(side).searchsorted(levels, "right") / len(side) for side in (human, machine)]
    return float(np.abs(below[0] - below[1]).max())


def auroc_bound(total_variation: float) -> float:
    """The most that any detector can reach (Sadasivan et al., 2023)."""
    return 0.5 + total_variation - total_variation**2 / 2
