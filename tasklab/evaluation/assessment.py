"""`assess`: from labelled rows and predictions to metrics, intervals and slices.

Runs, `evaluate`, `audit` and `scan` all call it, so the same rows give the same numbers in each.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from tasklab.data.task import HUMAN, Task
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.metrics import TARGET_FPRS, RankingMetrics, Rate, WeightedMetrics, interval
from tasklab.evaluation.tasks import evaluation_of

_LENGTH_BOUNDS = (50, 100, 200, 400, 800)
_LENGTH_NAMES = ("0-49", "50-99", "100-199", "200-399", "400-799", "800+")
_MAX_SLICES = 50


class Slice(Struct, omit_defaults=True):
    rows: int
    metrics: dict[str, float]
    undefined: dict[str, str]
    accuracy_interval: list[float] | None = None


@dataclass
class Result:
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    """The metrics that these rows cannot give, each with the reason."""
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)
    confusion: np.ndarray | None = None
    slices: dict[str, dict[str, Slice]] = field(default_factory=dict)
    sides: tuple[int, int] = (0, 0)
    """How many rows are human, and how many are not."""

    def rate(self, name: str) -> Rate:
        """Of a binary task: `accuracy`, `fpr` or a recall, with its counts."""
        value = self.metrics.get(name)
        side = {"accuracy": [HUMAN, 1], "fpr": [HUMAN]}.get(name, [1])
        rows = sum(self.sides[label] for label in side)
        flagged = round((value or 0) * rows)
        return Rate(flagged=flagged, of=rows, value=value, interval=self.intervals.get(name))


def assess(
    task: Task,
    gold: GoldRows,
    predicted: Predictions,
    *,
    intervals: Collection[str] | None = None,
    fprs: Mapping[str, float] = TARGET_FPRS,
    left_out: Sequence[int] = (),
    official: Callable[[GoldRows, np.ndarray], WeightedMetrics] | None = None,
) -> Result:
    """Every metric that the rows and the predictions allow.

    `intervals` names the metrics that need one, if not all do. `fprs` names the false-positive
    rates at which recall is wanted. `left_out` has the labels of rows that were not scored because
    the detector was trained on them. `official` gives a benchmark's own metrics.
    """
    if not len(gold.labels):
        return Result()
    evaluation, truth = evaluation_of(task), gold.labels
    undefined = evaluation.undefined(gold, predicted, fprs, np.array(left_out))
    fprs = {name: fpr for name, fpr in fprs.items() if name not in undefined}
    groups = evaluation.metric_groups(truth, predicted, fprs)
    if official and task.is_binary and "auroc" not in undefined:
        groups.append(_of_benchmark(official, task, gold, predicted))

    result = Result(undefined=undefined, **evaluation.details(truth, predicted, fprs))
    result.sides = int((truth == HUMAN).sum()), int((truth != HUMAN).sum())
    for group in groups:
        values = {name: value for name, value in group().items() if name not in undefined}
        result.metrics |= values
        if wanted := [name for name in values if intervals is None or name in intervals]:
            resampled, unseen = group.resampled(gold.units), group.unseen(gold.units)
            for name in wanted:
                metric = evaluation.metrics["recall" if name in fprs else name]
                result.intervals[name] = interval(
                    values[name], resampled[name], unseen, metric.lowest, metric.highest
                )
    declared = dict.fromkeys([*evaluation.metrics, *fprs])
    result.metrics = {name: result.metrics[name] for name in declared if name in result.metrics}
    for kind, name, rows in slices_of(gold):
        members = GoldRows(truth[rows], gold.units[rows])
        part = assess(task, members, predicted[rows], intervals=["accuracy"])
        result.slices.setdefault(kind, {})[name] = Slice(
            len(rows), part.metrics, part.undefined, part.intervals.get("accuracy")
        )
    return result


def _of_benchmark(
    official: Callable[[GoldRows, np.ndarray], WeightedMetrics],
    task: Task,
    gold: GoldRows,
    predicted: Predictions,
) -> RankingMetrics:
    # A leaderboard takes the probability, and some of its metrics cut that at 0.5.
    known = predicted.probabilities
    scores = np.asarray(predicted.scores) if known is None else task.machine_scores(known)
    sources = [source or "" for source in gold.columns.get("source", ())]
    inputs = [scores, gold.is_attacked(), *([np.array(sources)] if sources else [])]
    return RankingMetrics(official(gold, scores), gold.labels != HUMAN, inputs)


def slices_of(gold: GoldRows) -> Iterator[tuple[str, str, np.ndarray]]:
    """The kind, the name and the rows of each."""
    for kind, values in gold.columns.items():
        if any(values):
            common = {value for value, _ in Counter(values).most_common(_MAX_SLICES)}
            names = [(value or "(unknown)") if value in common else "(other)" for value in values]
            numbers = {name: number for number, name in enumerate(sorted(set(names)))}
            coded = np.array([numbers[name] for name in names])
            yield from ((kind, name, np.flatnonzero(coded == n)) for name, n in numbers.items())
    bands = np.searchsorted(_LENGTH_BOUNDS, gold.words, side="right")
    for band in np.unique(bands):
        yield "length", f"{_LENGTH_NAMES[band]} words", np.flatnonzero(bands == band)
