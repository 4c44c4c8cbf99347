"""Runs grouped into systems, and the long frame of results that every table and figure shows.

The frame is a plain list, because importing pandas takes longer than making a table.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import comb
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from tasklab.errors import UserError, require
from tasklab.evaluation.metrics import Metric
from tasklab.evaluation.significance import Difference, StoredRows, difference, holm, over_seeds
from tasklab.evaluation.tasks import Evaluation
from tasklab.record.run import RESULT, Run
from tasklab.record.schema import (
    EVALUATIONS,
    DatasetRecord,
    Evaluated,
    EvaluationRecord,
    Record,
    run_hash,
)
from tasklab.util.console import printable, say
from tasklab.util.files import short_name
from tasklab.util.hashing import digest
from tasklab.util.settings import choice

TRAIN_ROWS = "train_rows"
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(eq=False)
class System:
    """Runs that differ only in `seed`."""

    runs: list[Run]
    trained_on: str = ""
    """The title of its dataset, which no other dataset in the table has."""

    @property
    def record(self) -> Record:
        return self.runs[0].record

    @cached_property
    def settings(self) -> dict[str, Any]:
        """With `version`, which stands for the code, model revisions and vector files."""
        detector = self.record.detector
        parts = [(part.code, part.resolved) for part in detector.all_parts()]
        around = [detector.deciding()[2], detector.augment, self.record.protocol.code]
        more = {"seed": None, TRAIN_ROWS: self.record.dataset.splits["train"].rows}
        return self.record.settings() | more | {"version": digest([parts, around])[:6]}


def find_runs(folder: Path) -> list[Run]:
    """The runs in a results folder, in its runs/, or the one run that `folder` is."""
    folder = folder.expanduser()
    require(folder.is_dir(), f"{folder} is not a folder. Name the results_dir of your runs.")
    files = [file for at in ("", "*/", "runs/*/") for file in sorted(folder.glob(at + RESULT))]
    require(files, f"There is no finished run in {folder}. Name the results_dir of your runs.")
    runs, problems = {}, []
    for file in files:
        try:
            run = Run(file.parent)
            run.check_rows()
        except UserError as problem:
            problems.append(str(problem))
        else:
            runs[run.record.hash] = run  # A copied run is no second seed.
    require(runs, "\n".join(problems))
    for message in problems:
        say(printable(f"Left out: {message}"))
    return list(runs.values())


def systems_of(runs: Sequence[Run], names: Sequence[str] = ()) -> list[System]:
    """In the order of their datasets and names. With `names`, only those."""
    for name in names:
        choice(*sorted({run.record.title for run in runs})).check("Each of --names", name)
    chosen = [run for run in runs if not names or run.record.title in names]
    chosen.sort(key=lambda run: run.record.protocol.seed)
    systems = [System(seeds) for seeds in grouped(chosen, _hash_without_seed).values()]
    systems.sort(key=lambda system: (system.record.title, system.record.name))
    groups = _by_dataset(systems)
    titles = _dataset_titles([group[0].record.dataset for group in groups])
    return [System(s.runs, on) for group, on in zip(groups, titles, strict=True) for s in group]


def _hash_without_seed(run: Run) -> str:
    return run_hash(run.record.dataset, run.record.detector, replace(run.record.protocol, seed=0))


def data_hash(data: DatasetRecord) -> str:
    return digest({name: split.hash for name, split in data.splits.items()})


def _by_dataset(systems: Sequence[System]) -> list[list[System]]:
    """Datasets are the same only if all their rows are, or if only a training sample differs."""

    def held_out(data: DatasetRecord) -> str:
        return digest([data.origin, {n: s.hash for n, s in data.splits.items() if n != "train"}])

    datasets = (system.record.dataset for system in systems)
    unsampled = grouped((data for data in datasets if not data.splits["train"].limited), held_out)

    def identity(system: System) -> tuple[str, str]:
        data = system.record.dataset
        if not data.splits["train"].limited:
            return data.name, data_hash(data)
        sampled_from = set(map(data_hash, unsampled[held_out(data)]))
        return data.name, min(sampled_from) if len(sampled_from) == 1 else held_out(data)

    return [group for _, group in sorted(grouped(systems, identity).items())]


def _dataset_titles(datasets: Sequence[DatasetRecord]) -> list[str]:
    """Where two have one name, a test file's name may tell them apart."""
    pairs = [
        (data.title, short_name(data.splits["test"].file) if "test" in data.splits else "")
        for data in datasets
    ]
    tests = grouped(set(pairs), lambda pair: pair[0])
    return numbered(
        f"{title} to {test}" if test not in ("", title) and len(tests[title]) > 1 else title
        for title, test in pairs
    )


def differing_settings(systems: Sequence[System]) -> list[str]:
    keys = {key for system in systems for key in system.settings}
    # A run lacks these where they are not set.
    optional = {
        k for k in keys if k.startswith(("trainer.", "calibration.method", "augment.attacks"))
    }
    values = defaultdict(set)
    for settings in (system.settings for system in systems):
        for key in optional | settings.keys():
            # Two kinds of head differ in everything, which their names already say.
            head = settings["head"] if key.startswith(("head.", "ensemble.", "trainer.")) else None
            values[key, head].add(repr(settings.get(key)))
    differing = {key for (key, _), seen in values.items() if len(seen) > 1}
    # The version is worth a column only where nothing else tells two rows apart.
    distinct = {digest(system.settings | {"version": None}) for system in systems}
    shown = sorted(differing - {"features", "head", "cv.column", "version"})
    return [*shown, "version"] if len(distinct) < len(systems) else shown


def label_columns(systems: Sequence[System], without: str = "") -> dict[str, list[str]]:
    """The name, the method if a name has several, and the settings that differ."""
    records = [system.record for system in systems]
    columns = {"name": [record.title for record in records]}
    if len({(record.title, record.method) for record in records}) > len(set(columns["name"])):
        columns["method"] = [record.method for record in records]
    for key in differing_settings(systems):
        if key != without:
            header = "train rows" if key == TRAIN_ROWS else key
            columns[header] = [_setting_text(system.settings.get(key)) for system in systems]
    return columns


def short_labels(systems: Sequence[System], without: str = "") -> dict[System, str]:
    """Each one's name, with what tells it from the others of that name and dataset."""
    labels = {}
    for (_, name), namesakes in grouped(systems, lambda s: (s.trained_on, s.record.title)).items():
        columns = label_columns(namesakes, without)
        for row, system in enumerate(namesakes):
            details = ", ".join(
                cells[row] if key == "method" else f"{key.rpartition('.')[2]}={cells[row]}"
                for key, cells in columns.items()
                if cells[row] and len(set(cells)) > 1
            )
            labels[system] = f"{name} ({details})" if details else name
    # Settings are shortened, so two that differ may look alike.
    for group in grouped(systems, lambda s: (s.trained_on, s.settings[TRAIN_ROWS])).values():
        labels.update(zip(group, numbered(map(labels.__getitem__, group)), strict=True))
    return labels


def _setting_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, str) and Path(value).is_absolute():
        return Path(value).name
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def named_systems(systems: Sequence[System], name: str | None) -> dict[str, System]:
    """For each dataset that has one, the system that `--against` names."""
    named: dict[str, System] = {}
    if not name:
        return named
    # A name counts before a method, or a run's folder or hash.
    for fields in (["title"], ["method", "name", "hash"]):
        matches = [
            system
            for system in systems
            if system.trained_on not in named
            and any(
                getattr(r.record, f) in (name, Path(name).name) for r in system.runs for f in fields
            )
        ]
        for dataset, (system, *others) in grouped(matches, lambda s: s.trained_on).items():
            hashes = ", ".join(one.record.hash for one in (system, *others))
            require(
                not others, f"--against: several rows are called {name}. Give a hash: {hashes}."
            )
            named[dataset] = system
    names = ", ".join(sorted({system.record.title for system in systems}))
    require(named, f"--against: no row is called {name}. There are: {names}.")
    return named


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order of first appearance. A key that is absent has an empty list."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def numbered(names: Iterable[str]) -> list[str]:
    every = list(names)
    return [
        f"{name} #{every[: at + 1].count(name)}" if every.count(name) > 1 else name
        for at, name in enumerate(every)
    ]


SPLIT_TITLES = {"cv": "CV", "dev": "dev", "test": "test"}


@dataclass(frozen=True, eq=False)
class Source:
    """One seed's record of some data: a split of a run, or an evaluation."""

    evaluation: Evaluation
    read: Callable[[], list[dict[str, Any]]]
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


class Results(list[Score]):
    """A cell is the results of one detector, data and metric: a score for each seed."""

    def where(self, column: str, value: Any) -> "Results":
        return Results(score for score in self if getattr(score, column) == value)

    def by(self, column: str) -> dict[Any, "Results"]:
        return {key: Results(group) for key, group in grouped(self, attrgetter(column)).items()}

    def distinct(self, column: str) -> list[Any]:
        return list(dict.fromkeys(map(attrgetter(column), self)))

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
                source = Source(evaluation, partial(_rows_of_split, run, split))
                keys = system, run.record.protocol.seed, SPLIT_TITLES[split], source
                results += _scores(keys, values, run.record.intervals[split])
    return results


def of_evaluations(systems: Sequence[System], evaluations: Sequence[Evaluated]) -> Results:
    by_run = grouped(evaluations, lambda evaluated: evaluated.record.run_hash)
    names, results = _corpus_names([evaluated.record for evaluated in evaluations]), Results()
    for system in systems:
        for run in system.runs:
            for evaluated in by_run[run.record.hash]:
                one = evaluated.record
                source = Source(one.evaluation(), evaluated.rows, one.left_out)
                keys = system, run.record.protocol.seed, names[one.data, one.data_hash], source
                results += _scores(keys, one.metrics, one.intervals)
    return results


def _scores(
    keys: tuple[System, int, str, Source],
    values: Mapping[str, float],
    intervals: Mapping[str, Sequence[float]],
) -> Iterator[Score]:
    for name in keys[-1].evaluation.metrics:
        yield Score(*keys, name, values.get(name), *intervals.get(name, ()))


def _rows_of_split(run: Run, split: str) -> list[dict[str, Any]]:
    pairs = zip(run.truth(split), run.predictions(split), strict=True)
    return [truth | {"gold": truth["label"]} | row for truth, row in pairs]


def _origin(stored: EvaluationRecord) -> str:
    return os.path.abspath(stored.origin)


def _corpus_names(records: Sequence[EvaluationRecord]) -> dict[tuple[str, str], str]:
    """By stored name and content. Files of one name go by the part of their paths that differs."""
    names = {}
    for name, namesakes in grouped(records, attrgetter("data")).items():
        paths = {stored.data_hash: Path(_origin(stored)).parts for stored in namesakes}
        differing = [
            at for at, parts in enumerate(zip(*paths.values(), strict=False)) if len(set(parts)) > 1
        ]
        for data_hash, path in paths.items():
            names[name, data_hash] = "/".join(path[differing[0] :]) if differing else name
    return dict(zip(names, numbered(names.values()), strict=True))


def evaluations_in(folder: Path, names: Sequence[str] = ()) -> Results:
    """Of one run on one corpus, the evaluation that was last asked for counts."""
    folder, evaluations = folder.expanduser(), []
    for path in sorted((folder / EVALUATIONS).glob("[!.]*")):
        try:
            evaluations.append(Evaluated.open(path))
        except UserError as problem:
            say(printable(f"Left out: {problem}"))
    require(
        evaluations, f"{folder} holds no evaluation. Run `tasklab evaluate RUN --on DATA` first."
    )
    # A corpus is the same one if its file has changed, and also if the file has moved.
    for identity in (_origin, attrgetter("data_hash")):
        evaluations.sort(key=lambda evaluated: evaluated.record.finished)
        latest = {(e.record.run_hash, e.record.data, identity(e.record)): e for e in evaluations}
        evaluations = list(latest.values())
    runs: dict[str, Run] = {}
    for one in (evaluated.record for evaluated in evaluations):
        # A run is in the same results folder, or where it was. A deleted one has no row.
        for place in (folder / "runs" / one.run, one.run_path):
            with suppress(UserError):
                if one.run_hash not in runs and (run := Run(place)).record.hash == one.run_hash:
                    runs[one.run_hash] = run
    require(runs, f"The runs that were evaluated in {folder} are gone.")
    return of_evaluations(systems_of(list(runs.values()), names), evaluations)
