"""Whether two detectors differ by more than chance, on the same rows."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binomtest, t

_DRAWS = 100_000


def paired_p_value(first: np.ndarray, second: np.ndarray, units: np.ndarray) -> float:
    """A two-sided sign-flip test on how often each row is right, with units flipped whole.

    With independent rows and one seed this is McNemar's exact test.
    """
    gaps = np.bincount(units, first - second).round(9)
    gaps = gaps[gaps != 0]
    sizes, counts = np.unique(np.abs(gaps), return_counts=True)
    if len(sizes) <= 1:
        return float(binomtest(int((gaps > 0).sum()), len(gaps)).pvalue) if len(gaps) else 1.0
    generator = np.random.default_rng(0)
    totals = np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        totals += size * (2 * generator.binomial(count, 0.5, _DRAWS) - count)
    as_extreme = np.abs(totals) >= abs(gaps.sum()) - 1e-6
    return float((as_extreme.sum() + 1) / (_DRAWS + 1))


def seeds_p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Welch's test on each seed's score. 0 where no seed moves a score, as with one seed each."""
    varying = [scores for scores in (first, second) if np.ptp(scores) > 1e-12]
    if not varying:
        return 0.0
    errors = np.array([np.var(scores, ddof=1) / len(scores) for scores in varying])
    freedom = errors.sum() ** 2 / (errors**2 / [len(scores) - 1 for scores in varying]).sum()
    return float(2 * t.sf(abs(np.mean(first) - np.mean(second)) / np.sqrt(errors.sum()), freedom))


def over_seeds(
    scores: Sequence[float], intervals: Sequence[Sequence[float]], top: float
) -> list[float]:
    """A 95% interval for the mean score: the rows' doubt and the seeds', added in quadrature."""
    if len(scores) == 1:
        return list(intervals[0])
    mean = np.mean(scores)
    of_seeds = t.ppf(0.975, len(scores) - 1) * np.std(scores, ddof=1) / np.sqrt(len(scores))
    below, above = np.hypot(np.mean(intervals, axis=0) - mean, of_seeds)
    return [float(max(mean - below, 0)), float(min(mean + above, top))]


def holm(p_values: Sequence[float], family_size: int) -> list[float]:
    """Holm's correction. Members of the family that were not tested count as p = 1."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * (family_size - np.arange(len(order)))
    return list(np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist())
