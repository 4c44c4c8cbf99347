"""The long frame of results that every table and figure shows, and the ways to fill it.

The frame is a plain list, because importing pandas takes longer than making a table.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import comb
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tasklab.errors import require
from tasklab.evaluation.metrics import Metric
from tasklab.evaluation.significance import Difference, StoredRows, difference, holm, over_seeds
from tasklab.evaluation.tasks import Evaluation
from tasklab.record.evaluation import Evaluated, EvaluationRecord
from tasklab.record.run import Run
from tasklab.record.schema import DatasetRecord
from tasklab.reports.systems import (
    System,
    chosen,
    evaluated_runs,
    find_evaluations,
    find_runs,
    grouped,
    systems_of,
)
from tasklab.reports.table import numbered

SPLIT_TITLES = {"cv": "CV", "dev": "dev", "test": "test"}


@dataclass(frozen=True, eq=False)
class Scoring:
    """What one seed made of some data: a split of a run, or an evaluation."""

    evaluation: Evaluation
    read: Callable[[], list[dict[str, Any]]]
    left_out: int = 0

    def rows(self) -> StoredRows:
        return StoredRows(self.evaluation, self.read())


class MetricValue(NamedTuple):
    detector: System
    seed: int
    data: str
    """A corpus, or a split of the detector's own dataset."""
    scoring: Scoring
    metric: str
    value: float | None
    """None where it is undefined."""
    low: float | None = None
    high: float | None = None


class Results(list[MetricValue]):
    """A cell is the results of one detector, data and metric: a score for each seed."""

    def where(self, column: str, value: Any) -> "Results":
        return Results(score for score in self if getattr(score, column) == value)

    def by(self, column: str) -> dict[Any, "Results"]:
        return {key: Results(group) for key, group in grouped(self, attrgetter(column)).items()}

    def distinct(self, column: str) -> list[Any]:
        return list(dict.fromkeys(map(attrgetter(column), self)))

    def defined_metrics(self) -> dict[str, Metric]:
        defined = (score for score in self if score.value is not None)
        return {score.metric: score.scoring.evaluation.metrics[score.metric] for score in defined}

    def pivot(
        self, rows: Sequence[Sequence[System]], metrics: Mapping[str, Iterable[Metric]]
    ) -> list["Column"]:
        """A column for each data in `metrics`, and each of its metrics."""
        row_of = {system: number for number, row in enumerate(rows) for system in row}
        cells = grouped(self, lambda score: (row_of[score.detector], score.data, score.metric))
        return [
            Column(data, metric, [Results(cells[n, data, metric.name]) for n in range(len(rows))])
            for data, shown in metrics.items()
            for metric in shown
        ]

    @property
    def mean(self) -> float | None:
        """Of a cell. It is undefined if any seed's score is."""
        values = self._of_every_seed("value")
        return sum(values) / len(values) if values else None

    @property
    def sd(self) -> float | None:
        values = self._of_every_seed("value")
        return float(np.std(values, ddof=1)) if len(values) > 1 else None

    @property
    def interval(self) -> list[float] | None:
        values, lows, highs = map(self._of_every_seed, ("value", "low", "high"))
        if not lows:
            return None
        low, high = over_seeds(values, lows, highs)
        metric = self[0].scoring.evaluation.metrics[self[0].metric]
        return [max(low, metric.lowest), min(high, metric.highest)]

    @property
    def left_out(self) -> int:
        """The most rows of the data that a seed was trained on, and so did not score."""
        return max((score.scoring.left_out for score in self), default=0)

    def _of_every_seed(self, column: str) -> list[float]:
        values = [getattr(score, column) for score in self]
        return [] if None in values else values


class Column(NamedTuple):
    data: str
    metric: Metric
    cells: list[Results]

    def compare(
        self, references: Mapping[int, int], *, any_pair: bool = False
    ) -> dict[int, Difference]:
        """Test rows against their references, with Holm's correction for the column.

        With `any_pair` it covers all pairs, as it must where these same rows chose the reference.
        """

        def seeds(row: int) -> list[StoredRows]:
            return [score.scoring.rows() for score in self.cells[row]]

        of_reference = cache(seeds)
        tests = {
            row: test
            for row, other in references.items()
            if row != other and None not in (self.cells[row].mean, self.cells[other].mean)
            if (test := difference(seeds(row), of_reference(other), self.metric))
        }
        family = comb(len(tests) + 1, 2) if any_pair else len(tests)
        corrected = holm([test.p for test in tests.values()], family)
        return {row: tests[row]._replace(p=p) for row, p in zip(tests, corrected, strict=True)}


def of_runs(systems: Sequence[System]) -> Results:
    results = Results()
    for system in systems:
        for run in system.runs:
            for split, values in run.metrics.items():
                scoring = Scoring(run.record.dataset.evaluation(), partial(_rows_of, run, split))
                keys = system, run.record.protocol.seed, SPLIT_TITLES[split], scoring
                results += scores_of(keys, values, run.record.intervals[split])
    return results


def of_evaluations(systems: Sequence[System]) -> Results:
    names = _corpus_names([one.record for system in systems for one in system.evaluations])
    return Results(
        score
        for system in systems
        for one in system.evaluations
        for score in _of_evaluation(system, one, names[one.record.data, one.record.data_hash])
    )


def _of_evaluation(system: System, evaluated: Evaluated, data: str) -> Iterator[MetricValue]:
    one = evaluated.record
    seeds = {run.record.hash: run.record.protocol.seed for run in system.runs}
    scoring = Scoring(one.evaluation(), evaluated.rows, one.left_out)
    return scores_of(
        (system, seeds.get(one.run_hash, 0), data, scoring), one.metrics, one.intervals
    )


def scores_of(
    keys: tuple[System, int, str, Scoring],
    values: Mapping[str, float],
    intervals: Mapping[str, Sequence[float]],
) -> Iterator[MetricValue]:
    for name in keys[-1].evaluation.metrics:
        yield MetricValue(*keys, name, values.get(name), *intervals.get(name, ()))


def _rows_of(run: Run, split: str) -> list[dict[str, Any]]:
    pairs = zip(run.truth(split), run.predictions(split), strict=True)
    return [truth | {"gold": truth["label"]} | row for truth, row in pairs]


def _corpus_names(records: Sequence[EvaluationRecord]) -> dict[tuple[str, str], str]:
    """By stored name and content. Files of one name go by the part of their paths that differs."""
    names = {}
    for name, namesakes in grouped(records, attrgetter("data")).items():
        paths = {one.data_hash: Path(os.path.abspath(one.origin)).parts for one in namesakes}
        differing = [
            at for at, parts in enumerate(zip(*paths.values(), strict=False)) if len(set(parts)) > 1
        ]
        for data_hash, path in paths.items():
            names[name, data_hash] = "/".join(path[differing[0] :]) if differing else name
    return dict(zip(names, numbered(names.values()), strict=True))


def on_corpora(folders: Sequence[Path], names: Sequence[str] = ()) -> Results:
    """All that `evaluate` has scored."""
    evaluations, where = find_evaluations(*folders), ", ".join(map(str, folders))
    require(
        evaluations, f"{where} holds no evaluation. Run `tasklab evaluate RUN --on DATA` first."
    )
    systems = systems_of(evaluated_runs(evaluations), evaluations)
    require(systems, f"The runs that were evaluated in {where} are gone.")
    return of_evaluations(chosen(systems, names))


class OnDataset(NamedTuple):
    """The runs on one dataset, and the ready-made detectors that were evaluated on its splits."""

    title: str
    data: DatasetRecord
    systems: list[System]
    results: Results

    @property
    def trained(self) -> list[System]:
        return [system for system in self.systems if system.trained_on == self.title]

    def on_split(self, split: str | None) -> Results:
        """On `split`, or else on the last that is scored. `data` names the dataset too."""
        scored = [title for title in SPLIT_TITLES.values() if self.results.where("data", title)]
        title = SPLIT_TITLES[split] if split else ["CV", *scored][-1]
        scores = self.results.where("data", title)
        return Results(score._replace(data=f"{self.title} {title}") for score in scores)


def on_datasets(folders: Sequence[Path], names: Sequence[str] = ()) -> list[OnDataset]:
    trained = systems_of(find_runs(*folders))
    evaluations = find_evaluations(*folders)
    shipped = [run for run in evaluated_runs(evaluations) if run.is_shipped]
    ready = systems_of(shipped, evaluations)
    shown, datasets = chosen([*trained, *ready], names), []
    for title, group in grouped(trained, lambda system: system.trained_on).items():
        data = max((s.record.dataset for s in group), key=lambda data: data.splits["train"].rows)
        results = of_runs([system for system in shown if system in group])
        hashes = [s.record.dataset.splits.items() for s in group]
        splits = {one.rows_hash: name for own in hashes for name, one in own if name != "train"}
        for system in (system for system in ready if system in shown):
            # The same rows may have been evaluated under two names. The later counts.
            latest = {e.record.rows_hash: e for e in system.evaluations if e.record.rows_hash}
            for rows_hash in latest.keys() & splits.keys():
                results += _of_evaluation(system, latest[rows_hash], splits[rows_hash])
        scored = results.distinct("detector")
        if systems := [system for system in shown if system in group or system in scored]:
            datasets.append(OnDataset(title, data, systems, results))
    require(datasets, f"{', '.join(names)} scored no split of these runs. Add --transfer.")
    return datasets
