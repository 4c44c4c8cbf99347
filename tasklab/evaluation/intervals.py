"""95% intervals, from resampling units: duplicates and groups are drawn together."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypedDict

import numpy as np

RESAMPLES = 1000


def resampled(
    scores_of: Callable[[np.ndarray], Mapping[str, float]], units: np.ndarray
) -> dict[str, list[float]]:
    """`scores_of` is given how many times each row was drawn."""
    draws = defaultdict(list)
    for weights in resamples(units):
        for name, value in scores_of(weights).items():
            draws[name].append(value)
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in draws.items()}


def resampled_p_value(gap_of: Callable[[np.ndarray], float], units: np.ndarray) -> float:
    """Two-sided: twice the share of resamples in which a gap vanishes or turns round."""
    gaps = np.array(list(map(gap_of, resamples(units))))
    gaps = gaps[~np.isnan(gaps)].round(12)
    return float(min(1, 2 * (min((gaps <= 0).sum(), (gaps >= 0).sum()) + 1) / (len(gaps) + 1)))


def resamples(units: np.ndarray) -> Iterator[np.ndarray]:
    distinct, unit_of_row = np.unique(units, return_inverse=True)
    generator = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        drawn = generator.integers(len(distinct), size=len(distinct))
        yield np.bincount(drawn, minlength=len(distinct))[unit_of_row]


class Rate(TypedDict):
    """How many texts of some are flagged, as every output holds it."""

    flagged: int
    of: int
    value: float | None
    interval: list[float] | None


def rate(flagged: int, of: int) -> Rate:
    """With the exact interval of Clopper and Pearson."""
    if not of:
        return Rate(flagged=0, of=0, value=None, interval=None)
    return Rate(
        flagged=int(flagged),
        of=int(of),
        value=float(flagged / of),
        interval=_binomial(int(flagged), int(of), "exact"),
    )


def rate_of(flags: np.ndarray) -> Rate:
    return rate(flags.sum(), len(flags))


def wilson(successes: int, trials: int) -> list[float]:
    return _binomial(successes, trials, "wilson")


def newcombe(auroc: float, humans: int, machines: int) -> list[float]:
    """Wilson's idea for an AUROC: method 5 of Newcombe (2006)."""
    true = np.append(np.linspace(0, 1, 100_001), auroc)
    shared = ((humans + machines) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    variance = true * (1 - true) * (1 + shared) / (humans * machines)
    plausible = true[(auroc - true) ** 2 <= 1.96**2 * variance]
    return [float(plausible.min()), float(plausible.max())]


def _binomial(successes: int, trials: int, method: str) -> list[float]:
    # Importing it takes a second, and opening a record needs none of it.
    from scipy.stats import binomtest

    return [*map(float, binomtest(successes, trials).proportion_ci(method=method))]


def widest(*intervals: Sequence[float] | None) -> list[float]:
    bounds = [bound for interval in intervals for bound in interval or ()]
    return [min(bounds), max(bounds)]
