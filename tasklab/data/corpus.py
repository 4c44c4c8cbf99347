"""A dataset in memory: its splits, its task and where it came from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from tasklab.data.boundaries import POSITIONS
from tasklab.data.rows import Row, RowFile, column, ids_of, is_labelled, numbers, take, to_dataset
from tasklab.data.splitting import sample
from tasklab.data.task import Task
from tasklab.errors import require, require_whole
from tasklab.util.hashing import digest, texts_digest

if TYPE_CHECKING:
    from datasets import Dataset

SPLITS = ("train", "dev", "test")
_FEWEST_UNITS = 10
_NUMBERED = re.compile(r"\D*(\d{1,9})")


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
            labels = {row.label for row in rows}
            top = (
                max(r.text.count(" ") + 1 for r in rows)
                if task.is_boundary
                else len(task.classes) - 1
            )
            require(
                labels <= set(range(top + 1)) or (labels == {None} and split != "train"),
                f"Every row of the {split} split of {name} needs a label from 0 to {top}.",
            )
        numbered = ", ".join(f"{number} is {name}" for number, name in enumerate(task.classes))
        reading = POSITIONS if task.is_boundary else numbered
        details.setdefault("readings", {"train": reading})
        apart = _with_own_groups(splits)
        built = {split: to_dataset(apart[split]) for split in SPLITS if split in splits}
        return cls(name, task, built, **details)

    @classmethod
    def from_files(
        cls, name: str, task: Task, files: Mapping[str, RowFile], **details: Any
    ) -> Corpus:
        """Their labels must have been read."""
        return cls.from_rows(
            name,
            task,
            {split: file.rows for split, file in files.items()},
            label_maps={split: file.label_map for split, file in files.items()},
            readings={split: file.reading for split, file in files.items()},
            **details,
        )

    @property
    def train(self) -> Dataset:
        return self.splits["train"]

    def limit(self, each: int | None, train: int | None, seed: int) -> Corpus:
        for key, size in (("dataset.limit", each), ("dataset.train_limit", train)):
            if size is not None:
                require_whole(key, size)
        samples = {}
        for name, rows in self.splits.items():
            size = min(each or len(rows), (train if name == "train" else None) or len(rows))
            if size < len(rows):
                labels = numbers(rows, "label") if is_labelled(rows) else np.zeros(len(rows))
                samples[name] = take(rows, sample(self.task.strata(labels), size, seed))
        return replace(self, splits={**self.splits, **samples}, limited=tuple(samples))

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

    def class_counts(self, split: str) -> dict[str, int] | None:
        if self.task.is_boundary or not is_labelled(self.splits[split]):
            return None
        counts = np.bincount(numbers(self.splits[split], "label"), minlength=len(self.task.classes))
        return dict(zip(self.task.classes, counts.tolist(), strict=True))

    def is_official(self) -> bool:
        """Whether these are a track's complete files, so that published scores compare."""
        sizes = tuple(len(rows) for rows in self.splits.values())
        return not self.limited and sizes == self.official_rows

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "origin": self.origin,
            "track": self.track,
            "demo": self.is_demo,
            "official": self.is_official(),
            **self.task.saved(),
            "label_map": self.label_maps.get("train", {}),
            "labels_read": self.readings,
            "splits": {name: self._describe_split(name) for name in self.splits},
        }

    def _describe_split(self, name: str) -> dict[str, Any]:
        rows = self.splits[name]
        fields = [column(rows, field) for field in ("label", "model", "source", "group")]
        return {
            "rows": len(rows),
            "limited": name in self.limited,
            "class_counts": self.class_counts(name),
            "label_map": self.label_maps.get(name, {}),
            "ids_hash": digest(ids_of(rows)),
            "hash": digest([ids_of(rows), texts_digest(column(rows, "text")), fields]),
        }


def _with_own_groups(splits: Mapping[str, Sequence[Row]]) -> dict[str, Sequence[Row]]:
    """Splits that each number their groups from the start do not mean the same by a number."""
    apart = dict(splits)
    for name, rows in splits.items():
        if name != "train" and _numbers_its_groups(rows) and _numbers_its_groups(splits["train"]):
            apart[name] = [
                row if row.group is None else replace(row, group=f"{name}/{row.group}")
                for row in rows
            ]
    return apart


def _numbers_its_groups(rows: Sequence[Row]) -> bool:
    """Whether they run from 0 or 1 with few gaps, which removed rows leave."""
    names = {str(row.group) for row in rows if row.group is not None}
    found = [int(match[1]) for name in names if (match := _NUMBERED.fullmatch(name))]
    return len(found) == len(names) > 1 and min(found) <= 1 and max(found) <= 1.1 * len(found)
