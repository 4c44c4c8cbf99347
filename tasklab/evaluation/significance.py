"""Whether two detectors differ by more than chance, on the same rows."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binomtest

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


def holm(p_values: Sequence[float], family_size: int) -> list[float]:
    """Holm's correction. Members of the family that were not tested count as p = 1."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * (family_size - np.arange(len(order)))
    return list(np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist())
