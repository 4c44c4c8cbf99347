"""The one long frame of results, of which every table and figure is a view.

It is a plain list, because importing pandas takes longer than making a table.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from math import comb
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tasklab.errors import UserError, require
from tasklab.evaluation.assessment import Slice
from tasklab.evaluation.metrics import Metric
from tasklab.evaluation.significance import Difference, StoredRows, difference, holm, over_seeds
from tasklab.evaluation.tasks.base import Evaluation
from tasklab.record.evaluation import FOLDER, Cell, Evaluated
from tasklab.record.run import Run
from tasklab.reports.systems import System, grouped, numbered, systems_of
from tasklab.util.console import printable, say

SPLIT_TITLES = {"cv": "CV", "dev": "dev", "test": "test"}


@dataclass(frozen=True, eq=False)
class Source:
    """One seed's record of some data: a split of a run, or an evaluation."""

    evaluation: Evaluation
    read: Callable[[], list[dict[str, Any]]]
    slices: Mapping[str, Mapping[str, Slice]]
    left_out: int = 0

    def rows(self) -> StoredRows:
        return StoredRows(self.evaluation, self.read())


class Score(NamedTuple):
    detector: System
    seed: int
    data: str
    """A corpus, or a split of the detector's own dataset."""
    source: Source
    metric: str
    value: float | None
    """None where it is undefined."""
    low: float | None = None
    high: float | None = None
    slice: str = ""
    """Empty for all rows."""


class Results(list[Score]):
    """A cell is the results of one detector, data, slice and metric: a score for each seed."""

    def where(self, column: str, value: Any) -> "Results":
        return Results(score for score in self if getattr(score, column) == value)

    def by(self, column: str) -> dict[Any, "Results"]:
        return {key: Results(group) for key, group in grouped(self, attrgetter(column)).items()}

    def distinct(self, column: str) -> list[Any]:
        return list(dict.fromkeys(map(attrgetter(column), self)))

    def sliced(self, kind: str) -> "Results":
        """The same scores for each source, model, length or other `kind` of slice."""
        return Results(
            score._replace(slice=name, value=part.metrics.get(score.metric), low=None, high=None)
            for score in self
            for name, part in score.source.slices.get(kind, {}).items()
        )

    def defined_metrics(self) -> dict[str, Metric]:
        defined = (score for score in self if score.value is not None)
        return {score.metric: score.source.evaluation.metrics[score.metric] for score in defined}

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
        metric = self[0].source.evaluation.metrics[self[0].metric]
        return [max(low, metric.lowest), min(high, metric.highest)]

    @property
    def left_out(self) -> int:
        """The most rows of the data that a seed was trained on, and so did not score."""
        return max((score.source.left_out for score in self), default=0)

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
            return [score.source.rows() for score in self.cells[row]]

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
        evaluation = system.record.dataset.evaluation()
        for run in system.runs:
            for split, values in run.metrics.items():
                read, slices = partial(_rows_of_split, run, split), run.record.slices.get(split, {})
                source = Source(evaluation, read, slices)
                keys = system, run.record.protocol.seed, SPLIT_TITLES[split], source
                results += _scores(keys, values, run.record.intervals[split])
    return results


def of_evaluations(systems: Sequence[System], evaluations: Sequence[Evaluated]) -> Results:
    by_run = grouped(evaluations, lambda evaluated: evaluated.cell.run_hash)
    names, results = _corpus_names([evaluated.cell for evaluated in evaluations]), Results()
    for system in systems:
        for run in system.runs:
            for evaluated in by_run[run.record.hash]:
                cell = evaluated.cell
                source = Source(cell.evaluation(), evaluated.rows, cell.slices, cell.left_out)
                keys = system, run.record.protocol.seed, names[cell.data, cell.data_hash], source
                results += _scores(keys, cell.metrics, cell.intervals)
    return results


def _scores(
    keys: tuple[System, int, str, Source],
    values: Mapping[str, float],
    intervals: Mapping[str, Sequence[float]],
) -> Iterator[Score]:
    for name in keys[-1].evaluation.metrics:
        low, high = intervals.get(name, (None, None))
        yield Score(*keys, name, values.get(name), low, high)


def _rows_of_split(run: Run, split: str) -> list[dict[str, Any]]:
    pairs = zip(run.truth(split), run.predictions(split), strict=True)
    return [truth | {"gold": truth["label"]} | row for truth, row in pairs]


def _origin(cell: Cell) -> str:
    return os.path.abspath(cell.origin)


def _corpus_names(cells: Sequence[Cell]) -> dict[tuple[str, str], str]:
    """By stored name and content. Files of one name go by the part of their paths that differs."""
    names = {}
    for name, namesakes in grouped(cells, attrgetter("data")).items():
        paths = {cell.data_hash: Path(_origin(cell)).parts for cell in namesakes}
        differing = [
            at for at, parts in enumerate(zip(*paths.values(), strict=False)) if len(set(parts)) > 1
        ]
        for data_hash, path in paths.items():
            names[name, data_hash] = "/".join(path[differing[0] :]) if differing else name
    return dict(zip(names, numbered(names.values()), strict=True))


def evaluations_in(folder: Path, names: Sequence[str] = ()) -> Results:
    """Of one run on one corpus, the evaluation that was last asked for counts."""
    folder, evaluations = folder.expanduser(), []
    for path in sorted((folder / FOLDER).glob("[!.]*")):
        try:
            evaluations.append(Evaluated.open(path))
        except UserError as problem:
            say(printable(f"Left out: {problem}"))
    require(
        evaluations, f"{folder} holds no evaluation. Run `tasklab evaluate RUN --on DATA` first."
    )
    # A corpus is the same one if its file has changed, and also if the file has moved.
    for identity in (_origin, attrgetter("data_hash")):
        evaluations.sort(key=lambda evaluated: evaluated.cell.finished)
        latest = {(e.cell.run_hash, e.cell.data, identity(e.cell)): e for e in evaluations}
        evaluations = list(latest.values())
    runs: dict[str, Run] = {}
    for cell in (evaluated.cell for evaluated in evaluations):
        # A run is in the same results folder, or where it was. A deleted one has no row.
        for place in (folder / "runs" / cell.run, cell.run_path):
            with suppress(UserError):
                if cell.run_hash not in runs and (run := Run(place)).record.hash == cell.run_hash:
                    runs[cell.run_hash] = run
    require(runs, f"The runs that were evaluated in {folder} are gone.")
    return of_evaluations(systems_of(list(runs.values()), names), evaluations)
