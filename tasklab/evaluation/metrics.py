"""Every metric, and the one rule for 95% intervals. A new metric is a line in `CLASS_METRICS`.

An interval is a bootstrap over units, widened where the units are few. A `MetricGroup` is some
metrics of some rows. It can be computed with any weight for each row, and can resample its units.
Neither the order of the rows nor the numbers of the units change a result.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

import numpy as np

from tasklab.data.task import HUMAN, Task

TARGET_FPRS = {"recall_at_1pct_fpr": 0.01, "recall_at_5pct_fpr": 0.05}
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Metric:
    """One without a formula comes from `Ranking`, `calibration_scores` or a benchmark."""

    name: str
    title: str
    sign: int = 1
    """1 if higher is better, and -1 if lower is."""
    unit: str = "%"
    lowest: float = 0
    highest: float = 1
    of_rows: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    """For a mean: each row's value from its true and its predicted label, or NaN to skip it."""
    of_confusion: Callable[[np.ndarray], Any] | None = None
    """For one that needs several true classes: its value for each of a stack of matrices."""
    side: str | None = None
    """`human` or `machine`, for a rate of those rows alone. Only binary tasks have these."""
    chosen_by: "Metric | None" = None
    """Where this one is the headline, another that chooses between runs."""

    @property
    def scale(self) -> int:
        return 100 if self.unit == "%" else 1

    @property
    def objective(self) -> str:
        return (self.chosen_by or self).name

    def show(self, value: float) -> str:
        return f"{self.scale * value:.1f}"


def false_positives(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.where(truth == HUMAN, predicted != HUMAN, np.nan)


def true_positives(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.where(truth != HUMAN, predicted != HUMAN, np.nan)


def balanced_accuracy(confusion: np.ndarray) -> Any:
    """The mean of the classes' recalls."""
    right, true, _ = _margins(confusion)
    return _mean_ratio(right, true)


def macro_f1(confusion: np.ndarray) -> Any:
    """As Task 8's scorer has it: over the classes that are true or predicted."""
    right, true, predicted = _margins(confusion)
    return _mean_ratio(2 * right, true + predicted)


def matthews(confusion: np.ndarray) -> Any:
    """Matthews' correlation. As in scikit-learn, it is 0 where every prediction is the same."""
    right, true, predicted = _margins(confusion.astype(float))
    total = true.sum(axis=-1, keepdims=True)
    covariance = (right * total - true * predicted).sum(axis=-1)
    variances = (true * (total - true)).sum(axis=-1) * (predicted * (total - predicted)).sum(-1)
    return covariance / np.sqrt(np.where(variances > 0, variances, np.inf))


def _margins(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class: the rows that are right, that are truly of it, and that are predicted so."""
    return confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(axis=-1), confusion.sum(axis=-2)


def _mean_ratio(parts: np.ndarray, wholes: np.ndarray) -> Any:
    return (parts / np.where(wholes > 0, wholes, 1)).sum(axis=-1) / (wholes > 0).sum(axis=-1)


_BALANCED = Metric("balanced_accuracy", "balanced accuracy", of_confusion=balanced_accuracy)
# Of the words that are marked as a machine's, over all texts together.
WORD_METRICS = tuple(
    Metric(f"word_{name.lower()}", f"word {name}") for name in ("precision", "recall", "F1")
)
CLASS_METRICS = (
    # Plain accuracy would favour a detector that flags everyone, where machine rows prevail.
    Metric("accuracy", "accuracy", of_rows=np.equal, chosen_by=_BALANCED),
    _BALANCED,
    Metric("macro_f1", "macro-F1", of_confusion=macro_f1),
    Metric("micro_f1", "micro-F1", of_rows=np.equal),
    Metric("mcc", "MCC", lowest=-1, of_confusion=matthews),
    Metric("auroc", "AUROC"),
    Metric("recall", "recall", of_rows=true_positives, side="machine"),
    Metric("fpr", "FPR", -1, of_rows=false_positives, side="human"),
    *(Metric(name, f"recall at {fpr:.0%} FPR") for name, fpr in TARGET_FPRS.items()),
    Metric("raid_recall", "RAID's recall"),
    Metric("pan_mean", "PAN's mean"),
    Metric("c_at_1", "C@1"),
    Metric("f1", "F1"),
    Metric("f05u", "F0.5u"),
    Metric("ece", "ECE", -1),
    Metric("brier", "Brier", -1),
    *WORD_METRICS,
)
BOUNDARY_METRICS = (
    Metric("mae", "MAE", -1, "words", highest=np.inf, of_rows=lambda a, b: np.abs(a - b)),
    Metric("mae_without_line_breaks", "MAE without line breaks", -1, "words", highest=np.inf),
    *WORD_METRICS,
)


class Ranking:
    """Human and machine rows in the order of their scores, sorted once for all resamples."""

    def __init__(self, is_machine: np.ndarray, scores: np.ndarray) -> None:
        levels, ranks = np.unique(-scores, return_inverse=True)
        # Neighbouring scores of one side alone act as one level, which leaves far fewer.
        sides = [np.bincount(ranks, side, len(levels)) > 0 for side in (~is_machine, is_machine)]
        kinds = sides[0] + 2 * sides[1]
        merged = np.cumsum((np.diff(kinds, prepend=kinds[:1]) != 0) | (kinds == 3))
        self._levels = int(merged.max(initial=0)) + 1
        self._steps = merged[ranks] + self._levels * is_machine

    def auroc(self, weights: np.ndarray | None = None) -> float:
        return self.scores({}, weights).get("auroc", np.nan)

    def scores(self, fprs: Mapping[str, float], weights: np.ndarray | None) -> dict[str, float]:
        """AUROC, and under each name the best recall within its FPR. Empty without both sides."""
        counts = np.bincount(self._steps, weights, 2 * self._levels).reshape(2, -1)
        (humans, machines), (false, true) = counts, counts.cumsum(axis=1)
        if not (false[-1] and true[-1]):
            return {}
        pairs_in_order = (humans * (true - machines / 2)).sum()
        values = {"auroc": float(pairs_in_order / (false[-1] * true[-1]))}
        allowed = (false / false[-1]).searchsorted(list(fprs.values()), side="right")
        for name, count in zip(fprs, allowed.tolist(), strict=True):
            values[name] = float(true[count - 1] / true[-1]) if count else 0.0
        return values


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """True classes in rows, predicted classes in columns."""
    return np.bincount(truth * classes + predicted, None, classes**2).reshape(classes, classes)


def calibration_scores(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """The expected calibration error of the predicted class, and Brier's score on a 0-1 scale."""
    confidence = probabilities.max(axis=1)
    gaps = (probabilities.argmax(axis=1) == truth) - confidence
    bins = (confidence * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    errors = probabilities - np.eye(probabilities.shape[1])[truth]
    return {
        "ece": float(np.abs(np.bincount(bins, gaps)).sum() / len(truth)),
        "brier": float(np.square(errors).sum(axis=1).mean() / 2),
    }


def per_class(task: Task, confusion: np.ndarray) -> dict[str, dict[str, float | None]]:
    """A score with nothing to divide by is None."""

    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    return {
        name: {
            "rows": true,
            "precision": ratio(right, predicted),
            "recall": ratio(right, true),
            "f1": ratio(2 * right, true + predicted),
        }
        for name, right, true, predicted in zip(
            task.classes, *(column.tolist() for column in _margins(confusion)), strict=True
        )
    }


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
    unflagged, missed = (
        np.searchsorted(np.sort(s), levels, side="right") for s in (human, machine)
    )
    gains = unflagged * len(machine) - missed * len(human)
    best = np.flatnonzero(gains == gains.max())[-1]
    return float(levels[best : best + 2].mean())


RESAMPLES = 1000
Z_95 = 1.959964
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
    return Z_95**2 / (count_units(units) + Z_95**2)


def count_units(units: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(units)))


@dataclass(frozen=True)
class CountMetrics:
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
    def mean(
        cls, name: str, values: np.ndarray, strata: np.ndarray | None = None
    ) -> "CountMetrics":
        """Of a value for each row, or with `strata` of each class's mean. NaN does not count."""
        rows = ~np.isnan(values)
        levels, cells = np.unique(values[rows], return_inverse=True)
        classes = 1 if strata is None else strata.max() + 1
        cells += 0 if strata is None else len(levels) * strata[rows]

        def formula(counts: np.ndarray) -> Any:
            by_class = counts.reshape(*counts.shape[:-1], classes, -1)
            return _mean_ratio(by_class @ levels, by_class.sum(axis=-1))

        return cls({name: formula}, cells, classes * len(levels), rows, strata)

    @classmethod
    def of_words(cls, counts: np.ndarray) -> "CountMetrics":
        """Each row has its words that are rightly marked, that are marked, and by a machine."""
        levels, cells = np.unique(counts, axis=0, return_inverse=True)
        right, marked, true = levels.T
        wholes = zip(WORD_METRICS, (marked, true, (marked + true) / 2), strict=True)
        formulas = {m.name: partial(_share, right, whole) for m, whole in wholes if whole.any()}
        return cls(formulas, cells, len(levels), slice(None))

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


def _share(parts: np.ndarray, wholes: np.ndarray, counts: np.ndarray) -> Any:
    return counts @ parts / np.maximum(counts @ wholes, 1e-9)


@dataclass(frozen=True)
class RankingMetrics:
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


MetricGroup = CountMetrics | RankingMetrics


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
