"""A dataset in memory: its splits, its task and where it came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from tasklab.data.rows import Dataset, Row, column, is_labelled, numbers, take, to_dataset
from tasklab.data.splitting import sample
from tasklab.data.task import Task
from tasklab.errors import require
from tasklab.util.settings import whole

SPLITS = ("train", "dev", "test")
_FEWEST_UNITS = 10


@runtime_checkable
class Source(Protocol):
    """What a `dataset` config builds."""

    def load(self) -> Corpus: ...


@dataclass(frozen=True)
class Corpus:
    name: str
    task: Task
    splits: Mapping[str, Dataset]
    origin: str = ""
    """Where the rows came from, in words."""
    track: str | None = None
    official_rows: tuple[int, ...] = ()
    """How many rows the track's complete splits have."""
    is_demo: bool = False
    limited: tuple[str, ...] = ()
    """The splits that are samples."""
    label_maps: dict[str, dict[str, int]] = field(default_factory=dict)
    """By split: what each label of its file was read as, unless all are their class's number."""
    readings: dict[str, str] = field(default_factory=dict)
    """The same in words."""
    notes: list[str] = field(default_factory=list)
    benchmark: str | None = None
    """One with an official metric of its own."""
    files: dict[str, str] = field(default_factory=dict)
    """By split: the name of its file."""

    @classmethod
    def from_rows(
        cls, name: str, task: Task, splits: Mapping[str, Sequence[Row]], **details: Any
    ) -> Corpus:
        """Labels must be positions in `task.classes`, or None throughout dev or test."""
        require("train" in splits, f"The dataset {name} has no train split.")
        for split, rows in splits.items():
            require(split in SPLITS, f"{name}: a split is train, dev or test, not {split!r}.")
            require(rows, f"The {split} split of {name} has no rows.")
            unique = len({str(row.id) for row in rows}) == len(rows)
            require(unique, f"The {split} split of {name} repeats an id. Give each row its own.")
            is_predicted = split != "train" and all(row.label is None for row in rows)
            require(
                is_predicted or all(r.label in range(task.highest_label(r.text) + 1) for r in rows),
                f"Every row of the {split} split of {name} needs a label: "
                f"{task.describe_labels()}.",
            )
        details.setdefault("readings", {"train": task.describe_labels()})
        built = {split: to_dataset(splits[split]) for split in SPLITS if split in splits}
        return cls(name, task, built, **details)

    @property
    def is_public(self) -> bool:
        """Whether its texts may be cached and quoted."""
        return bool(self.is_demo or self.track or self.benchmark)

    @property
    def train(self) -> Dataset:
        return self.splits["train"]

    def limit(self, each: int | None, train: int | None, seed: int) -> Corpus:
        """With a stratified sample of each split that has more rows than its limit."""
        samples, sizes = {}, limits_of(each, train)
        for name, rows in self.splits.items():
            size = sizes.get(name, len(rows))
            if size < len(rows):
                labels = numbers(rows, "label") if is_labelled(rows) else np.zeros(len(rows))
                samples[name] = take(rows, sample(self.task.strata(labels), size, seed))
        return replace(self, splits={**self.splits, **samples}, limited=(*self.limited, *samples))

    def require_independent_rows(self) -> None:
        """Refuse a split whose rows are mostly copies of a few texts."""
        for name, rows in self.splits.items():
            if len(rows) < _FEWEST_UNITS * 2 or not is_labelled(rows):
                continue
            sizes = np.unique(numbers(rows, "unit"), return_counts=True)[1]
            groups = Counter(group or row for row, group in enumerate(column(rows, "group")))
            are_few = len(sizes) < min(_FEWEST_UNITS, len(groups) / 4)
            has_giant = sizes.max() > max(len(rows) / 2, 2 * max(groups.values()))
            require(
                not (are_few or has_giant),
                f"The {len(rows):,} rows of the {name} split collapse into {len(sizes):,} units, "
                f"of which the largest has {sizes.max():,} rows: the texts repeat or nearly repeat "
                "one another, so a score would measure a few texts. Remove the copies, or a "
                "template that all texts share. `tasklab check` shows them.",
            )

    def rows_of(self, scored: str) -> Dataset:
        """The rows behind `cv`, `dev` or `test`."""
        return self.splits["train" if scored == "cv" else scored]

    def held_out(self) -> dict[str, Dataset]:
        return {name: rows for name, rows in self.splits.items() if name != "train"}

    def scored_splits(self) -> dict[str, Dataset]:
        """Dev and test, where they have labels."""
        return {name: rows for name, rows in self.held_out().items() if is_labelled(rows)}

    def class_counts(self, split: str) -> dict[str, int] | None:
        rows = self.splits[split]
        return self.task.class_counts(numbers(rows, "label")) if is_labelled(rows) else None

    def is_official(self) -> bool:
        """Whether these are a track's complete files, so that published scores compare."""
        sizes = tuple(len(rows) for rows in self.splits.values())
        return not self.limited and sizes == self.official_rows


def limits_of(each: int | None, train: int | None) -> dict[str, int]:
    """The most rows of each split that has a limit."""
    for key, size in (("dataset.limit", each), ("dataset.train_limit", train)):
        if size is not None:
            whole().check(key, size)
    limits = dict.fromkeys(SPLITS, each) if each else {}
    return limits | ({"train": min(train, each or train)} if train else {})
