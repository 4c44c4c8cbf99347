"""The one rule for 95% intervals: a bootstrap over units, widened where the units are few.

A statistic is some metrics of some rows. It can be computed with any weight for each row, and it
can resample its units. Neither the order of the rows nor the numbers of the units change a result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

RESAMPLES = 1000
_Z = 1.959964
# Resamples are drawn this many at a time, which bounds the memory.
_BATCH = 100

WeightedMetrics = Callable[[np.ndarray | None], Mapping[str, float]]
"""Metrics, given how many times each row counts. One that those rows cannot give is left out."""


def interval(
    value: float, resampled: Any, unseen: float, lowest: float = 0, highest: float = 1
) -> list[float]:
    """The percentile interval of the `resampled` values, widened by Wilson's correction.

    With no errors the bootstrap gives [0, 0], and with few it is too narrow. This is Wilson's
    formula with the bootstrap's margins in place of the binomial's, so for independent rows the
    two agree. `unseen` comes from `unseen_share`. A metric without bounds is not widened.
    """
    low, high = np.percentile(resampled, [2.5, 97.5]) if len(resampled) else (lowest, highest)
    if np.isfinite(highest - lowest):
        centre = value + unseen * ((lowest + highest) / 2 - value)
        margins = (1 - unseen) * np.array([value - low, high - value])
        below, above = np.hypot(margins, unseen * (highest - lowest) / 2)
        low, high = min(low, centre - below), max(high, centre + above)
    return np.clip([low, high], lowest, highest).round(12).tolist()  # type: ignore[no-any-return]


def unseen_share(units: np.ndarray) -> float:
    """Wilson's upper bound on the rate of an error that none of these units shows."""
    return _Z**2 / (count_units(units) + _Z**2)


def count_units(units: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(units)))


@dataclass(frozen=True)
class Counted:
    """Metrics that depend only on how many rows lie in each cell, as of a confusion matrix."""

    formulas: Mapping[str, Callable[[np.ndarray], Any]]
    """Each takes counts with the cells along the last axis, and so all resamples at once."""
    cells: np.ndarray
    size: int
    rows: np.ndarray | slice
    """Those that `cells` belong to."""
    strata: np.ndarray | None = None
    """Each row's class, for a metric to which all classes matter equally."""

    @classmethod
    def mean(cls, name: str, values: np.ndarray) -> "Counted":
        """Of a value for each row. A row with NaN does not count."""
        rows = ~np.isnan(values)
        levels, cells = np.unique(values[rows], return_inverse=True)
        return cls({name: lambda n: n @ levels / n.sum(axis=-1)}, cells, len(levels), rows)

    def __call__(self, weights: np.ndarray | None = None) -> dict[str, float]:
        counts = np.bincount(self.cells, None if weights is None else weights[self.rows], self.size)
        return {name: float(of(counts)) for name, of in self.formulas.items() if counts.any()}

    def unseen(self, units: np.ndarray) -> float:
        if self.strata is None:
            return unseen_share(units[self.rows])
        classes = np.unique(self.strata)
        return float(np.mean([unseen_share(units[self.strata == one]) for one in classes]))

    def resampled(self, units: np.ndarray) -> Mapping[str, Any]:
        """Units with equal counts are one kind, and a resample only draws how many of each kind.

        So the cost of 1,000 resamples does not grow with the rows.
        """
        # Opening a record imports this module, and needs no scipy.
        from scipy.sparse import csr_array

        unit_of_row, kind_of_unit = _by_content(self.cells, units[self.rows])
        frequency, kinds = np.bincount(kind_of_unit), kind_of_unit[unit_of_row]
        totals = csr_array((np.ones(len(kinds)), (kinds, self.cells)), (len(frequency), self.size))
        generator, count = np.random.default_rng(0), len(kind_of_unit)
        counts = np.concatenate(
            [
                generator.multinomial(count, frequency / count, _BATCH) / frequency @ totals
                for _ in range(RESAMPLES // _BATCH)
            ]
        )
        return {name: of(counts) for name, of in self.formulas.items()}


@dataclass(frozen=True)
class Weighted:
    """Any other metrics of human against machine rows. Each resample costs a pass over the rows."""

    metrics: WeightedMetrics
    is_machine: np.ndarray
    inputs: Sequence[np.ndarray]
    """All else that they read of each row."""

    def __call__(self, weights: np.ndarray | None = None) -> Mapping[str, float]:
        return self.metrics(weights)

    def unseen(self, units: np.ndarray) -> float:
        return max(unseen_share(units[side]) for side in (self.is_machine, ~self.is_machine))

    def resampled(self, units: np.ndarray) -> Mapping[str, Any]:
        cells = self.is_machine.astype(int)
        for column in self.inputs:
            ranks = np.unique(column, return_inverse=True)[1]
            cells = np.unique(cells * len(cells) + ranks, return_inverse=True)[1]
        values = defaultdict(list)
        for weights in resamples(_by_content(cells, units)[0]):
            for name, value in self.metrics(weights).items():
                values[name].append(value)
        return values


Statistic = Counted | Weighted


def resamples(units: np.ndarray) -> Iterator[np.ndarray]:
    """How many times each row is drawn, in each resample of the units."""
    distinct, unit_of_row = np.unique(units, return_inverse=True)
    generator = np.random.default_rng(0)
    for _ in range(RESAMPLES):
        drawn = generator.integers(len(distinct), size=len(distinct))
        yield np.bincount(drawn, minlength=len(distinct))[unit_of_row]


def _by_content(cells: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the units by what they hold. Returns each row's new unit, and each unit's kind."""
    units = np.unique(units, return_inverse=True)[1]
    # A unit's hash is the mean of a random integer for each cell, so copying its rows keeps it.
    codes = np.random.default_rng(0).integers(2**32, size=cells.max() + 1)
    sizes = np.bincount(units)
    hashes = np.bincount(units, codes[cells]) / sizes
    order = np.lexsort([sizes, hashes])
    is_new_kind = (np.diff(hashes[order]) != 0) | (np.diff(sizes[order]) != 0)
    return np.argsort(order)[units], np.cumsum([0, *is_new_kind.tolist()])


class Rate(TypedDict):
    """How many texts of some are flagged, as every output holds it."""

    flagged: int
    of: int
    value: float | None
    interval: list[float] | None
