"""Detectors by corpora: the transfer matrix, and several datasets side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tasklab.errors import UserError, require
from tasklab.evaluation.significance import holm
from tasklab.evaluation.tasks.base import Metric
from tasklab.record import evaluation as stored
from tasklab.record.evaluation import Evaluated
from tasklab.record.run import Run
from tasklab.reports import wording
from tasklab.reports.ranking import Entry, by_dataset, named, require_named
from tasklab.reports.scored import Scored, difference, interval, mean
from tasklab.reports.table import Table
from tasklab.util.console import printable, say
from tasklab.util.files import short_name
from tasklab.util.settings import choice


@dataclass
class Column:
    data: str
    cells: dict[int, list[Scored]] = field(default_factory=lambda: defaultdict(list))
    """By row."""

    def star(self, row: int) -> str:
        """Marks a cell that has fewer rows than its corpus."""
        return "*" if any(scored.left_out for scored in self.cells.get(row, ())) else ""

    def metrics(self, asked: Sequence[str]) -> dict[str, Metric]:
        """Where the rows cannot give those, the one that they can: a corpus may have one class."""
        every = [scored for seeds in self.cells.values() for scored in seeds]
        known = {n: s.evaluation.metrics[n] for s in every for n in s.metrics}
        one_class = ["fpr", "recall"] if ("fpr" in known) != ("recall" in known) else []
        wanted = [name for name in asked if name in known]
        spare = [name for name in (*one_class, "auroc", "accuracy", "mae") if name in known]
        return {name: known[name] for name in wanted or spare[:1]}


@dataclass
class Matrix:
    title: str
    labels: dict[str, list[str]]
    """The columns that say what each row is."""
    entries: list[Entry]
    """One for each row."""
    columns: list[Column]
    notes: list[str]

    def parts(self, asked: Sequence[str]) -> Iterator[tuple[Column, str, Metric]]:
        for column in self.columns:
            yield from ((column, *pair) for pair in column.metrics(asked).items())

    def records(self, asked: Sequence[str]) -> list[dict[str, Any]]:
        """A row for each detector, and a column for each corpus and metric."""
        found: list[dict[str, Any]] = [
            {key: values[row] for key, values in self.labels.items()}
            for row in range(len(self.entries))
        ]
        for column, name, _ in self.parts(asked):
            for row, record in enumerate(found):
                record[f"{column.data}: {name}"] = mean(column.cells.get(row, ()), name)
        return found

    def table(self, asked: Sequence[str], against: str | None, *, with_intervals: bool) -> Table:
        parts = list(self.parts(asked))
        titles = [metric.title for _, _, metric in parts]
        usual = max(titles, key=titles.count, default="no score") if len(asked) < 2 else None
        columns, best = dict(self.labels), set()
        references = self._references(against)
        for column, name, metric in parts:
            seeds = [column.cells.get(row, []) for row in range(len(self.entries))]
            values = [mean(one, name) for one in seeds]
            best |= {(row, len(columns)) for row in wording.best_rows(values, metric)}
            header = column.data if metric.title == usual else f"{column.data} ({metric.title})"
            marks = _marks(column, name, references)
            columns[header] = [
                "-"
                if value is None
                else (
                    wording.shown(one, name, metric)
                    if with_intervals and interval(one, name)
                    else metric.show(value)
                )
                + column.star(row)
                + marks.get(row, "")
                for row, (one, value) in enumerate(zip(seeds, values, strict=True))
            ]
        what = usual or "each score"
        unit = "words" if set(titles) <= {"MAE", "MAE without line breaks"} else "%"
        ending = " with its 95% interval." if with_intervals else "."
        legend = [f"{what[0].upper()}{what[1:]} in {unit}{ending}"]
        if any("-" in cells for cells in columns.values()):
            legend.append("Note: - marks what was not scored, or has too few new rows.")
        if against:
            legend.append(
                f"p is below {wording.SIGNIFICANT} in a paired, Holm-corrected test against "
                f"{against} where \u2191 (better) or \u2193 (worse) stands."
            )
        rows = [list(cells) for cells in zip(*columns.values(), strict=True)]
        return Table(list(columns), rows, self.title, legend + self.notes, len(self.labels), best)

    def _references(self, against: str | None) -> dict[int, int]:
        """For each row, the one that it is tested against: if it can be, one trained alike."""
        if not against:
            return {}
        trained = self.labels.get("trained on") or [""] * len(self.entries)
        groups = {
            on: [e for e, t in zip(self.entries, trained, strict=True) if t == on] for on in trained
        }
        found = {on: named(entries, against) for on, entries in groups.items()}
        require_named(against, list(found.values()), [entry.runs[0] for entry in self.entries])
        rows = {
            on: [e is entry for e in self.entries].index(True)
            for on, entry in found.items()
            if entry
        }
        return {row: rows.get(on, min(rows.values())) for row, on in enumerate(trained)}


def _marks(column: Column, metric: str, references: dict[int, int]) -> dict[int, str]:
    tests = {
        row: test
        for row, theirs in references.items()
        if row != theirs
        and all(mean(column.cells.get(r, ()), metric) is not None for r in (row, theirs))
        if (test := difference(column.cells[row], column.cells[theirs], metric))
    }
    corrected = zip(tests, holm([p for p, _ in tests.values()], len(tests)), strict=True)
    return {
        r: " \u2191" if tests[r][1] else " \u2193" for r, p in corrected if p < wording.SIGNIFICANT
    }


def find_evaluations(folder: Path) -> list[Evaluated]:
    found = []
    for path in sorted((folder.expanduser() / stored.FOLDER).glob("[!.]*")):
        try:
            found.append(Evaluated.open(path))
        except UserError as problem:
            say(printable(f"Left out: {problem}"))
    return found


def transfer_in(folder: Path, names: Sequence[str] = ()) -> Matrix:
    """Under one name and for one run, the latest evaluation counts."""
    evaluations = find_evaluations(folder)
    require(
        evaluations, f"{folder} holds no evaluation. Run `tasklab evaluate RUN --on DATA` first."
    )
    runs = only_named(_runs_of(evaluations, folder), names)
    latest = {
        (e.cell.data, e.cell.run_hash): e
        for e in sorted(evaluations, key=lambda e: e.cell.finished)
    }
    require(groups := by_dataset(runs), f"The runs that were evaluated in {folder} are gone.")
    entries, labels = [], defaultdict[str, list[str]](list)
    for group, title in zip(groups, dataset_titles(groups), strict=True):
        group.sort(key=lambda entry: (entry.record.title, entry.record.name))
        entries += group
        labels["trained on"] += [title] * len(group)
        labels["name"] += wording.short_labels(group)
    columns: dict[tuple[str, str], Column] = {}
    left_out: dict[str, int] = defaultdict(int)
    for row, entry in enumerate(entries):
        for found in (
            e for run in entry.runs for (_, h), e in latest.items() if h == run.record.hash
        ):
            cell = found.cell
            columns.setdefault((cell.data, cell.data_hash), Column(cell.data)).cells[row].append(
                Scored.of_evaluation(found)
            )
            left_out[cell.data] = max(left_out[cell.data], cell.left_out)
    ordered = [columns[key] for key in sorted(columns)]
    for column, name in zip(ordered, _numbered([column.data for column in ordered]), strict=True):
        column.data = name
    counts = ", ".join(f"{count:,} of {name}" for name, count in sorted(left_out.items()) if count)
    notes = [f"Note: * is without the rows that were trained on: up to {counts}."] if counts else []
    return Matrix(
        "Detectors on other corpora", dict(labels), entries, ordered, notes + _caveats(entries)
    )


def _runs_of(evaluations: Sequence[Evaluated], folder: Path) -> list[Run]:
    """In the same results folder, or else where they were. A deleted run has no row."""
    runs = {}
    for cell in (found.cell for found in evaluations):
        for place in (folder.expanduser() / "runs" / cell.run, cell.run_path):
            if cell.run_hash not in runs:
                with suppress(UserError):
                    if (run := Run(place)).record.hash == cell.run_hash:
                        runs[cell.run_hash] = run
    return list(runs.values())


def side_by_side(runs: Sequence[Run], split: str | None) -> Matrix:
    """Each method on each dataset: on `split`, or else on the last that the dataset scores."""
    groups, rows, columns = by_dataset(runs), dict[str, Entry](), []
    notes = []
    for group, title in zip(groups, dataset_titles(groups), strict=True):
        chosen = split or last_split(group)
        columns.append(column := Column(f"{title} {'CV' if chosen == 'cv' else chosen}"))
        for entry, label in sorted(
            zip(group, wording.short_labels(group), strict=True), key=lambda pair: pair[1]
        ):
            rows.setdefault(label, entry)
            column.cells[list(rows).index(label)] = entry.scored(chosen)
        notes += [
            line.replace("Note:", f"Note: {title}:", 1)
            for line in wording.warnings_of(e.record for e in group)
        ]
    entries = [entry for group in groups for entry in group]
    return Matrix(
        "Datasets side by side",
        {"name": list(rows)},
        list(rows.values()),
        columns,
        notes + _caveats(entries),
    )


def last_split(entries: Sequence[Entry]) -> str:
    scored = {split for entry in entries for split in entry.record.metrics}
    return next((split for split in ("test", "dev") if split in scored), "cv")


def only_named(runs: Sequence[Run], names: Sequence[str]) -> list[Run]:
    for name in names:
        choice(*sorted({run.record.title for run in runs})).check("Each of --names", name)
    return [run for run in runs if not names or run.record.title in names]


def dataset_titles(groups: Sequence[Sequence[Entry]]) -> list[str]:
    """Where two have one name, a test file's name may tell them apart."""
    datasets = [group[0].record.dataset for group in groups]
    titles = [data.title for data in datasets]
    tests = [short_name(d.splits["test"].file) if "test" in d.splits else "" for d in datasets]
    pairs = list(zip(titles, tests, strict=True))
    return _numbered(
        [
            f"{title} to {test}"
            if test not in ("", title) and len({t for other, t in pairs if other == title}) > 1
            else title
            for title, test in pairs
        ]
    )


def _numbered(names: list[str]) -> list[str]:
    return [
        f"{n} #{names[: at + 1].count(n)}" if names.count(n) > 1 else n
        for at, n in enumerate(names)
    ]


def _caveats(entries: Sequence[Entry]) -> list[str]:
    datasets = (entry.record.dataset for entry in entries)
    names = sorted(
        {data.name for data in datasets if (data.demo or data.track) and not data.official}
    )
    return (
        [f"Note: {', '.join(names)}: not the official files, so not SemEval scores."]
        if names
        else []
    )
