"""95% intervals, from resampling units: duplicates and groups are drawn together."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
from scipy.stats import binomtest

from tasklab.data.task import HUMAN, Task
from tasklab.evaluation.metrics import TARGET_FPRS

RESAMPLES = 1000


class WeightedScores:
    """`metrics.score` for rows that each count a given number of times, sorting only once."""

    def __init__(self, task: Task, truth: np.ndarray, probabilities: np.ndarray) -> None:
        self._task = task
        self._cells = truth * len(task.classes) + task.decode(probabilities)
        levels, ranks = np.unique(-task.machine_scores(probabilities), return_inverse=True)
        self._levels = len(levels)
        self._steps = ranks + self._levels * (truth != HUMAN)

    def __call__(self, weights: np.ndarray) -> dict[str, float]:
        size = len(self._task.classes)
        confusion = np.bincount(self._cells, weights, size * size).reshape(size, size)
        right, involved = confusion.diagonal(), confusion.sum(axis=0) + confusion.sum(axis=1)
        accuracy = right.sum() / confusion.sum()
        macro_f1 = (2 * right[involved > 0] / involved[involved > 0]).mean()
        scores = {"accuracy": accuracy, "macro_f1": macro_f1, "micro_f1": accuracy}
        if not self._task.is_binary:
            return scores
        humans, machines = confusion.sum(axis=1)
        if machines:
            scores["recall"] = confusion[1, 1] / machines
        if humans:
            scores["fpr"] = confusion[0, 1] / humans
        if humans and machines:
            at_level = np.bincount(self._steps, weights, 2 * self._levels).reshape(2, -1)
            accused, caught = at_level.cumsum(axis=1)
            pairs_in_order = (at_level[0] * (caught - at_level[1] / 2)).sum()
            scores["auroc"] = pairs_in_order / (humans * machines)
            for name, target in TARGET_FPRS.items():
                allowed = np.searchsorted(accused / humans, target, side="right")
                scores[name] = caught[allowed - 1] / machines if allowed else 0.0
        return scores


def resampled(
    scores_of: Callable[[np.ndarray], Mapping[str, float]], units: np.ndarray
) -> dict[str, list[float]]:
    """`scores_of` is given how many times each row was drawn."""
    distinct, unit_of_row = np.unique(units, return_inverse=True)
    generator = np.random.default_rng(0)
    draws = defaultdict(list)
    for _ in range(RESAMPLES):
        drawn = generator.integers(len(distinct), size=len(distinct))
        weights = np.bincount(drawn, minlength=len(distinct))[unit_of_row]
        for name, value in scores_of(weights).items():
            draws[name].append(value)
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in draws.items()}


def intervals(
    task: Task, truth: np.ndarray, probabilities: np.ndarray, units: np.ndarray
) -> dict[str, list[float]]:
    bounds = resampled(WeightedScores(task, truth, probabilities), units)
    # Resampling cannot imagine an error that did not happen: it puts 0 of 50 accused at [0, 0].
    predicted = task.decode(probabilities)
    right, flagged = predicted == truth, predicted != HUMAN
    rates = {"accuracy": right, "micro_f1": right}
    rates |= {"recall": flagged[truth != HUMAN], "fpr": flagged[truth == HUMAN]}
    for name in rates.keys() & bounds.keys():
        low, high = wilson(rates[name])
        bounds[name] = [min(bounds[name][0], low), max(bounds[name][1], high)]
    return bounds


def wilson(outcomes: np.ndarray) -> list[float]:
    interval = binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci(method="wilson")
    return [float(interval.low), float(interval.high)]
