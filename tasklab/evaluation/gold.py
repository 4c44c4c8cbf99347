"""What is scored: labelled rows, and predictions. Neither holds text, so millions fit in memory."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tasklab.data.names import label_key
from tasklab.data.rows import SLICE, Dataset, Row, column, numbers
from tasklab.data.task import HUMAN, OWN_SCALE, Task
from tasklab.text.duplicates import Sketches
from tasklab.text.segments import WORD

_NO_ATTACK = {"none", "clean", "no attack"}


def is_attack(name: str | None) -> bool:
    return name is not None and label_key(name) not in _NO_ATTACK


@dataclass(frozen=True)
class GoldRows:
    labels: np.ndarray
    units: np.ndarray
    """A whole number from 0 for each row. Duplicates and rows of one group share theirs."""
    words: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """Each row's length, where it is known."""
    columns: dict[str, list[str | None]] = field(default_factory=dict)
    """`source`, `generator`, and any others that scores are broken down by."""

    @classmethod
    def of(cls, rows: Dataset) -> "GoldRows":
        names = {"source": "source", "generator": "model"}
        names |= {n.removeprefix(SLICE): n for n in rows.column_names if n.startswith(SLICE)}
        shared: dict[str | None, str | None] = {}  # One string for each value.
        columns = {k: [shared.setdefault(v, v) for v in column(rows, n)] for k, n in names.items()}
        return cls(numbers(rows, "label"), numbers(rows, "unit"), numbers(rows, "words"), columns)

    def is_attacked(self) -> np.ndarray:
        attacks = self.columns.get("attack") or [None] * len(self.labels)
        known = {name: is_attack(name) for name in set(attacks)}
        return np.array([known[name] for name in attacks])

    def row(self, position: int) -> dict[str, Any]:
        """As a record's truth/ holds it."""
        known = {name: v for name, values in self.columns.items() if (v := values[position])}
        counted = {"label": self.labels, "unit": self.units, "words": self.words}
        return {name: int(values[position]) for name, values in counted.items()} | {
            name: value for name, value in known.items() if name not in ("id", "fold", *counted)
        }


class GoldPieces:
    """Gathers the `GoldRows` of a file that comes a piece at a time."""

    def __init__(self) -> None:
        self.ids: list[int | str] = []
        self._labels: list[int] = []
        self._words: list[int] = []
        self._groups: list[str | None] = []
        self._sketches: list[Sketches] = []
        self._columns: dict[str, list[str | None]] = defaultdict(list)

    def add(self, rows: Sequence[Row], sketches: Sketches) -> None:
        self._sketches.append(sketches)
        for row in rows:
            self.ids.append(row.id)
            self._labels.append(row.label)
            self._words.append(len(row.text.split()))
            self._groups.append(row.group)
            for name, value in (
                {"source": row.source, "generator": row.model} | row.extras
            ).items():
                self._columns[name].append(value and sys.intern(value))

    def joined(self) -> GoldRows:
        units = sum(self._sketches[1:], self._sketches[0]).units(self._groups)
        return GoldRows(np.array(self._labels), units, np.array(self._words), dict(self._columns))


@dataclass(frozen=True)
class Predictions:
    """What a detector says of each row. Metrics that need a missing part are undefined."""

    labels: np.ndarray | None = None
    scores: np.ndarray | None = None
    """Any real numbers, higher for machine. They rank the rows."""
    probabilities: np.ndarray | None = None
    word_counts: np.ndarray | None = None
    """If spans are scored: each row's words that are rightly marked, marked, and a machine's."""

    @classmethod
    def of(cls, task: Task, probabilities: np.ndarray) -> "Predictions":
        known = probabilities if task.has_probabilities else None
        return cls(task.decode(probabilities), task.machine_scores(probabilities), known)

    @classmethod
    def stored(cls, task: Task, rows: Sequence[Mapping[str, Any]]) -> "Predictions":
        """What `rows` was called on."""
        has_probabilities = "probabilities" in rows[0] or not task.is_binary
        return cls(
            None if rows[0]["label"] is None else np.array([row["label"] for row in rows]),
            np.array([row.get("ranking_score", row["score"]) for row in rows]),
            task.probabilities_in(rows) if has_probabilities else None,
            np.array([row["word_counts"] for row in rows]) if "word_counts" in rows[0] else None,
        )

    def rows(self, task: Task, ids: Sequence[int | str]) -> list[dict[str, Any]]:
        """As records and evaluations store a detector's."""
        rows = self._rows(task, ids)
        if self.word_counts is not None:
            for row, counts in zip(rows, self.word_counts.tolist(), strict=True):
                row["word_counts"] = counts
        return rows

    def _rows(self, task: Task, ids: Sequence[int | str]) -> list[dict[str, Any]]:
        scores = np.asarray(self.scores).tolist()
        labels = [None] * len(ids) if self.labels is None else self.labels.tolist()
        if self.probabilities is None:
            return OWN_SCALE.prediction_rows(ids, np.array([scores, labels], float).T)
        rows = task.prediction_rows(ids, self.probabilities)
        for row, label, score in zip(rows, labels, scores, strict=True):
            if label is not None and label != row["label"]:
                row |= {"label": label, "label_name": task.classes[label]}
            if score != row["score"]:
                row["ranking_score"] = score
        return rows

    def __getitem__(self, rows: np.ndarray | slice) -> "Predictions":
        return Predictions(*(None if part is None else part[rows] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if column[0] is None else np.concatenate(column) for column in columns))

    def binary(self) -> "Predictions":
        """Human against any machine. A text is flagged if `predict` would name a generator."""
        if self.probabilities is None:
            return self
        sides = np.stack([self.probabilities[:, HUMAN], np.asarray(self.scores)], axis=1)
        return Predictions(1 * (np.asarray(self.labels) != HUMAN), self.scores, sides)


def count_marked(
    text: str,
    label: int | None,
    spans: Sequence[Sequence[int]] | None,
    predicted: Mapping[str, Any],
) -> list[int]:
    """Its words that are rightly marked, that are marked, and that a machine wrote.

    `predicted` is its row of `predict`. A machine's text without `spans` is all the machine's.
    """
    starts = np.array([word.start() for word in WORD.finditer(text)])

    def within(passages: Iterable[Sequence[int]]) -> set[int]:
        return {word for span in passages for word in range(*starts.searchsorted(span))}

    true = within(spans or [(0, len(text) if label else 0)])
    marked = within((passage["start"], passage["end"]) for passage in predicted["passages"])
    return [len(true & marked), len(marked), len(true)]
