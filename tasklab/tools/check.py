"""What `tasklab check` finds in data files: counts, lengths, duplicates and shortcuts."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from tasklab.benchmarks import LAYOUTS
from tasklab.data.labels import Human, Labelled, are_word_positions, read_labels
from tasklab.data.reader import Columns, Reader
from tasklab.data.rows import Dataset, Row, column, numbers, sketches_of, to_dataset
from tasklab.data.task import BOUNDARY, HUMAN, Task
from tasklab.errors import UserError
from tasklab.evaluation import shortcuts
from tasklab.evaluation.folds import Fold, HeldOut, Stratified
from tasklab.evaluation.metrics import Ranking
from tasklab.reports.table import Table, percent
from tasklab.tools import argument
from tasklab.util.console import printable

_LISTED = 12
_EXAMPLES = 3
_TELLING_AUROC = 0.6
_WORD_LENGTH = "mean word length"


@dataclass
class Check:
    files: list[str] = argument("FILE", "such as train, dev and test", nargs="+")
    column: Columns = ()
    human: Human = None
    binary: bool = False

    def __post_init__(self) -> None:
        files = Reader(LAYOUTS, self.column).read(*dict.fromkeys(self.files))
        keys = {key for file in files for key in file.keys}
        are_positions = self.human is None and not self.binary and are_word_positions(keys)
        task = BOUNDARY if are_positions else None
        # The file with the most classes names them.
        ordered = sorted(files, key=lambda file: -len(file.keys))
        labelled = read_labels(ordered, task, self.human, binary=self.binary)
        labelled.sort(key=lambda one: files.index(one.file))
        self._datasets = [(one, to_dataset(one.rows)) for one in labelled]
        self.positions = [row.position for one in labelled for row in one.rows]

    def main(self) -> None:
        for one, dataset in self._datasets:
            print(*_describe_file(one, dataset), "", sep="\n")
        for pair in combinations(self._datasets, 2):
            print(_describe_overlap(*pair))

    def rows(self) -> list[dict[str, Any]]:
        """`copy_of` is the id of the file's first text that a row repeats, or nearly repeats."""
        rows = []
        for one, dataset in self._datasets:
            first: dict[int, Row] = {}
            numbered = zip(
                one.rows, sketches_of(dataset).units(), column(dataset, "unit"), strict=True
            )
            for row, copies, unit in numbered:
                original = first.setdefault(copies, row)
                rows.append(
                    {"file": f"{one.file.name}", "id": row.id, "label": row.label}
                    | {"source": row.source, "generator": row.model, "words": len(row.text.split())}
                    | {"unit": unit, "copy_of": None if original is row else original.id}
                )
        return rows


def _describe_file(one: Labelled, dataset: Dataset) -> Iterator[str]:
    rows, task = one.rows, one.task if one.positions else None
    yield f"{printable(one.file.name)}: {len(rows):,} rows"
    if task:
        yield f"  {'read as':<11} {printable(one.reading)}"
    if task is BOUNDARY:
        yield from _boundaries(rows)
        task = None
    fields = {
        "labels": [task.classes[row.label] if task else None for row in rows],
        "sources": [row.source for row in rows],
        "generators": [row.model for row in rows],
    }
    for title, values in fields.items():
        if title != "labels" or task or rows[0].label is None:
            yield f"  {title:<11} {_tally(values)}"
    words = numbers(dataset, "words")
    yield f"  {'words':<11} {_spread(words)}; {(words == 0).sum():,} empty texts"
    if task:
        labels = np.array([row.label for row in rows])
        for label in np.unique(labels):
            yield f"    {printable(task.classes[label]):<9} {_spread(words[labels == label])}"
    sketches = sketches_of(dataset)
    copies = sketches.units()
    repeated = _sets(rows, sketches.keys)
    extra = sum(len(same) - 1 for same in repeated)
    yield f"  {'duplicates':<11} {extra:,} rows repeat an earlier text{_examples(repeated)}"
    distinct = list({key: position for position, key in enumerate(sketches.keys)}.values())
    similar = _sets([rows[position] for position in distinct], copies[distinct].tolist())
    extra = sum(len(same) - 1 for same in similar)
    yield f"  {'near copies':<11} {extra:,} more nearly repeat one{_examples(similar)}"
    sizes = np.bincount(numbers(dataset, "unit"))
    yield f"  {'units':<11} {len(sizes):,}, which folds keep whole; the largest has {sizes.max():,}"
    if task:
        alike = _sets(rows, copies.tolist())
        conflicts = [same for same in alike if len({row.label for row in same}) > 1]
        yield f"  {'conflicts':<11} {len(conflicts):,} texts have two labels{_examples(conflicts)}"
        yield from _shortcuts(dataset, task)


def _describe_overlap(*files: tuple[Labelled, Dataset]) -> str:
    (first, first_rows), (second, second_rows) = files
    units = (sketches_of(first_rows) + sketches_of(second_rows)).units()
    shared = np.intersect1d(units[: len(first.rows)], units[len(first.rows) :])
    labels = defaultdict(set)
    for unit, row in zip(units.tolist(), [*first.rows, *second.rows], strict=True):
        labels[unit].add(row.label)
    conflicts = sum(len(labels[unit] - {None}) > 1 for unit in shared.tolist())
    return (
        f"{printable(first.file.name)} and {printable(second.file.name)} share {len(shared):,} "
        "texts, counting near-duplicates"
        + (f", {conflicts:,} of them under two labels." if conflicts else ".")
    )


def _sets(rows: Sequence[Row], keys: Sequence[Hashable]) -> list[list[Row]]:
    """The rows that share a key with another."""
    by_key = defaultdict(list)
    for row, key in zip(rows, keys, strict=True):
        by_key[key].append(row)
    return [same for same in by_key.values() if len(same) > 1]


def _boundaries(rows: Sequence[Row]) -> Iterator[str]:
    yield f"  {'boundaries':<11} at word: {_spread(np.array([row.label for row in rows]))}"
    yield f"  {'openings':<11} {len({row.group for row in rows}):,} groups, which folds keep whole"
    parts = [(row.text.split(" "), row.label) for row in rows]
    for name, mark in (("carriage return", "\r"), ("line feed", "\n")):
        human = sum(any(mark in word for word in words[:label]) for words, label in parts)
        machine = sum(any(mark in word for word in words[label:]) for words, label in parts)
        if human or machine:
            yield f"  {'marks':<11} a {name} is in {human:,} human parts and {machine:,} machine"


def _tally(values: Sequence[str | None]) -> str:
    if not any(values):
        return "none"
    counts = Counter(value or "(none)" for value in values).most_common()
    more = f", and {len(counts) - _LISTED:,} more" if len(counts) > _LISTED else ""
    return ", ".join(f"{printable(value)} {n:,}" for value, n in counts[:_LISTED]) + more


def _spread(words: np.ndarray) -> str:
    return f"median {np.median(words):,.0f}, from {words.min():,} to {words.max():,}"


def _examples(sets: Sequence[Sequence[Row]]) -> str:
    pairs = [" = ".join(printable(row.id) for row in same[:_EXAMPLES]) for same in sets[:_EXAMPLES]]
    return f" (ids {'; '.join(pairs)})" if pairs else ""


def _shortcuts(dataset: Dataset, task: Task) -> Iterator[str]:
    labels = numbers(dataset, "label")
    schemes: dict[str, list[Fold]] = {}
    for title, scheme in (("random folds", Stratified()), ("source held out", HeldOut("source"))):
        try:
            schemes[title] = scheme.split(dataset, task)
        except UserError:
            continue
    if "random folds" not in schemes or len(set(labels)) < 2:
        yield f"  {'shortcuts':<11} not measured: that needs two classes, each with five rows"
        return
    marks = shortcuts.measure(column(dataset, "text"))
    count = len(shortcuts.FORMATTING)
    cues = {"formatting": marks[:, :count], "length": marks[:, count:], "both": marks}
    cues[_WORD_LENGTH] = np.array([[_word_length(text)] for text in column(dataset, "text")])
    accuracy = {
        cue: [shortcuts.cross_validated_accuracy(values, labels, f) for f in schemes.values()]
        for cue, values in cues.items()
    }
    majority = np.bincount(labels).max() / len(labels)
    table = [[cue, *map(percent, scores)] for cue, scores in accuracy.items()]
    yield f"\n  Accuracy in % without reading a word (majority class: {100 * majority:.1f}):"
    yield from _indented(table, ["from", *schemes])

    telling = _telling_marks(np.hstack([marks, cues[_WORD_LENGTH]]), labels != HUMAN)
    if telling:
        yield "\n  Marks that tell human from machine:"
        yield from _indented(telling, ["mark", "AUROC", "human mean", "machine mean"])
    if accuracy[_WORD_LENGTH][0] >= majority + shortcuts.MARGIN:
        yield "\n  Mean word length tells the classes apart, so a detector may learn just that."
    telling = [mark for mark in telling if mark[0] != _WORD_LENGTH]
    if accuracy["both"][0] < majority + shortcuts.MARGIN:
        yield "\n  No strong shortcut in formatting or length."
        return
    culprit = f", above all {telling[0][0]}" if telling else ""
    yield (
        f"\n  Shortcut: formatting or length gives the label away{culprit}. A score from random "
        "folds will be too high. Keep normalise=true against formatting, cut the texts to similar "
        "lengths, and use cv=by_source if the rows have several sources."
    )


def _word_length(text: str) -> float:
    words = text.split()
    return sum(map(len, words)) / max(1, len(words))


def _telling_marks(marks: np.ndarray, is_machine: np.ndarray) -> list[list[str]]:
    if is_machine.all():
        return []
    aurocs = [Ranking(is_machine, values).auroc() for values in marks.T]
    strengths = [max(auroc, 1 - auroc) for auroc in aurocs]
    ranked = sorted(
        zip(strengths, [*shortcuts.MARKS, _WORD_LENGTH], marks.T, strict=True), key=lambda m: -m[0]
    )
    return [
        [name, f"{strength:.3f}", *(f"{values[s].mean():.4g}" for s in (~is_machine, is_machine))]
        for strength, name, values in ranked
        if strength >= _TELLING_AUROC
    ]


def _indented(rows: list[list[str]], headers: list[str]) -> list[str]:
    return [f"    {line}" for line in str(Table(headers, rows)).splitlines()]
