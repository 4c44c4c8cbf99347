"""Thresholds that exist: a score is flagged if it is above one, so ties are never split."""

import math

import numpy as np


def threshold_at_fpr(human: np.ndarray, target: float) -> float:
    """The lowest threshold that at most `target` of these scores exceed."""
    ranked = np.sort(human)[::-1]
    allowed = np.searchsorted(np.arange(len(ranked)) / len(ranked), target, side="right") - 1
    return float(ranked[allowed])


def humans_needed(fpr: float) -> int:
    """With fewer, one false positive already exceeds that rate, so it cannot be measured."""
    return math.ceil(round(1 / fpr, 9)) if fpr else 1


def best_threshold(human: np.ndarray, machine: np.ndarray) -> float:
    """The highest threshold with the best balanced accuracy, midway between two scores."""
    levels = np.unique(np.concatenate([human, machine]))
    spared, missed = (np.searchsorted(np.sort(s), levels, side="right") for s in (human, machine))
    gains = spared * len(machine) - missed * len(human)
    best = np.flatnonzero(gains == gains.max())[-1]
    return float(levels[best : best + 2].mean())
