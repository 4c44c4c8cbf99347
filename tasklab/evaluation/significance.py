"""Whether two detectors differ by more than chance, on the same rows."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, ndtr, stdtrit

from tasklab.evaluation.gold import Predictions
from tasklab.evaluation.metrics import (
    TARGET_FPRS,
    Z_95,
    CountMetrics,
    Metric,
    MetricGroup,
    interval,
    resamples,
)
from tasklab.evaluation.tasks import Evaluation

SIGNIFICANT = 0.05
_DRAWS = 100_000


@dataclass(frozen=True)
class StoredRows:
    """One seed's stored rows, each with `gold` and `unit`. Tests and figures read only this."""

    evaluation: Evaluation
    rows: Sequence[Mapping[str, Any]]
    _resampled: dict[int, list[Mapping[str, float]]] = field(default_factory=dict)

    def __getitem__(self, key: str) -> np.ndarray:
        return np.array([row[key] for row in self.rows])

    def predictions(self) -> Predictions:
        return Predictions.stored(self.evaluation.task, self.rows)

    def among(self, units: Mapping[str, int]) -> "StoredRows":
        """The rows with these ids, in this order and these units. Unchanged, its caches stay."""
        if list(units.items()) == list(self.units.items()):
            return self
        by_id = {str(row["id"]): row for row in self.rows}
        rows = [{**by_id[row_id], "unit": unit} for row_id, unit in units.items()]
        return StoredRows(self.evaluation, rows)

    @cached_property
    def units(self) -> dict[str, int]:
        return {str(row["id"]): row["unit"] for row in self.rows}

    @cached_property
    def metric_groups(self) -> dict[str, MetricGroup]:
        """For each metric that is defined, what computes it."""
        every = self.evaluation.metric_groups(self["gold"], self.predictions(), TARGET_FPRS)
        return {name: group for group in every for name in group()}

    def resampled(self, name: str) -> list[float]:
        """The metric of all rows, and then of each resample. Equal units are drawn alike."""
        group = self.metric_groups[name]
        if id(group) not in self._resampled:
            weights = [None, *_shared_resamples(self["unit"].astype(np.int64).tobytes())]
            self._resampled[id(group)] = list(map(group, weights))
        return [values.get(name, np.nan) for values in self._resampled[id(group)]]


@lru_cache(maxsize=1)
def _shared_resamples(units: bytes) -> list[np.ndarray]:
    """Drawing them takes longer than scoring them, and all the runs of a table have the same."""
    return [drawn.astype(np.uint8) for drawn in resamples(np.frombuffer(units, np.int64))]


class Difference(NamedTuple):
    p: float
    is_better: bool
    value: float
    """The first detector's score less the second's."""
    interval: list[float]


def difference(
    first: Sequence[StoredRows], second: Sequence[StoredRows], metric: Metric
) -> Difference | None:
    """Of two detectors' seeds, on the rows that all scored. None if `metric` cannot be tested.

    It is significant only if its interval excludes 0. The bootstrap alone, without the widening,
    would favour a detector whose rare, gross errors these rows happen to lack.
    """
    shared = set(second[0].units).intersection(*(seed.units for seed in (*first, *second)))
    if not shared or first[0].evaluation != second[0].evaluation:
        return None
    unit_of = {key: unit for key, unit in second[0].units.items() if key in shared}
    sides = [[seed.among(unit_of) for seed in seeds] for seeds in (first, second)]
    truth, units = sides[0][0]["gold"], sides[0][0]["unit"]
    # Balanced accuracy could go the general way, but it is the default, and counting is quicker.
    is_balanced, exact = metric.name == "balanced_accuracy", None
    if of_rows := np.equal if is_balanced else metric.of_rows:
        mean = partial(CountMetrics.mean, "mean", strata=truth if is_balanced else None)
        by_row = [np.array([of_rows(truth, s["label"]) for s in side], float) for side in sides]
        ours, theirs = (side.mean(axis=0) for side in by_row)
        if not (gap := mean(ours - theirs))():
            return None
        by_seed = [np.array([mean(seed)()["mean"] for seed in side]) for side in by_row]
        resampled, unseen = gap.resampled(units)["mean"], gap.unseen(units)
        if not is_balanced:
            exact = paired_p_value(np.nan_to_num(ours), np.nan_to_num(theirs), units)
    elif not all(metric.name in seed.metric_groups for side in sides for seed in side):
        return None
    else:
        ours, theirs = (np.array([seed.resampled(metric.name) for seed in side]) for side in sides)
        by_seed, gaps = [ours[:, 0], theirs[:, 0]], ours.mean(axis=0) - theirs.mean(axis=0)
        resampled = gaps[~np.isnan(gaps)][1:].round(12)
        unseen = sides[0][0].metric_groups[metric.name].unseen(units)
    value, widest = float(by_seed[0].mean() - by_seed[1].mean()), metric.highest - metric.lowest
    error, freedom = _error_of_seeds(*by_seed)

    def bounds(z: float) -> list[float]:
        """The interval of `z` standard deviations: the rows' and the seeds' errors together."""
        scale = z / Z_95
        widening = unseen * scale**2 / (1 + unseen * (scale**2 - 1))
        of_rows = interval(value, value + scale * (resampled - value), widening, -widest, widest)
        below, above = np.hypot(np.subtract(of_rows, value), stdtrit(freedom, ndtr(-z)) * error)
        return list(np.clip([value - below, value + above], -widest, widest).tolist())

    low, high = bounds(Z_95)
    # The exact test ignores the spread over seeds, and may be significant though the interval
    # includes 0. In both cases the larger p-value counts.
    p = exact or 0
    if exact is None or error or (exact < SIGNIFICANT and low * high <= 0):
        p = max(p, _p_value_of_intervals(bounds))
    return Difference(p, bool(metric.sign * value > 0), value, [low, high])


def _p_value_of_intervals(bounds: Callable[[float], list[float]]) -> float:
    """One minus the confidence level of the widest interval that excludes 0."""
    thousandths = bisect_left(range(1, 20_000), True, key=lambda z: prod(bounds(z / 1000)) <= 0)
    return float(2 * ndtr(-thousandths / 1000))


def paired_p_value(first: np.ndarray, second: np.ndarray, units: np.ndarray) -> float:
    """A two-sided sign-flip test on how often each row is right, with units flipped whole.

    With independent rows and one seed this is McNemar's exact test.
    """
    gaps = np.bincount(units, first - second).round(9)
    gaps = gaps[gaps != 0]
    sizes, counts = np.unique(np.abs(gaps), return_counts=True)
    if len(sizes) <= 1:
        return min(1.0, 2 * float(bdtr(min((gaps > 0).sum(), (gaps < 0).sum()), len(gaps), 0.5)))
    # The exact p is at most Hoeffding's bound, which goes lower than the draws can.
    bound = 2 * float(np.exp(-(gaps.sum() ** 2) / (2 * (gaps**2).sum())))
    if bound < 1 / _DRAWS:
        return bound
    generator, totals = np.random.default_rng(0), np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        totals += size * (2 * generator.binomial(count, 0.5, _DRAWS) - count)
    as_extreme = np.abs(totals) >= abs(gaps.sum()) - 1e-6
    return float((as_extreme.sum() + 1) / (_DRAWS + 1))


def _error_of_seeds(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Welch's standard error and degrees of freedom. It is 0 where no seed moves a score."""
    varying = [scores for scores in (first, second) if np.ptp(scores) > 1e-12]
    if not varying:
        return 0.0, 1.0
    errors = np.array([np.var(scores, ddof=1) / len(scores) for scores in varying])
    freedom = errors.sum() ** 2 / (errors**2 / [len(scores) - 1 for scores in varying]).sum()
    return float(np.sqrt(errors.sum())), float(freedom)


def over_seeds(scores: list[float], lows: list[float], highs: list[float]) -> tuple[float, float]:
    """A 95% interval for the mean score: the rows' and the seeds' errors, added in quadrature."""
    if len(scores) == 1:
        return lows[0], highs[0]
    mean = np.mean(scores)
    of_seeds = stdtrit(len(scores) - 1, 0.975) * np.std(scores, ddof=1) / np.sqrt(len(scores))
    below, above = np.hypot(np.mean([lows, highs], axis=1) - mean, of_seeds)
    return float(mean - below), float(mean + above)


def holm(p_values: Sequence[float], family_size: int) -> list[float]:
    """Holm's correction. Members of the family that were not tested count as p = 1."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * (family_size - np.arange(len(order)))
    return list(np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist())
