"""A dataset in memory: its splits, its task and where it came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from tasklab.data.rows import Row, column, ids_of, is_labelled, numbers, take, to_dataset
from tasklab.data.splitting import sample
from tasklab.data.task import Task
from tasklab.data.tracks import TRACKS
from tasklab.errors import require, require_whole
from tasklab.support.hashing import digest, texts_digest

if TYPE_CHECKING:
    from datasets import Dataset

SPLITS = ("train", "dev", "test")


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
    is_demo: bool = False
    limited: tuple[str, ...] = ()
    """The splits that are samples."""
    label_map: dict[str, int] = field(default_factory=dict)
    """What each label of the files was read as, unless all are simply their class's number."""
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
        built = {split: to_dataset(splits[split]) for split in SPLITS if split in splits}
        return cls(name, task, built, **details)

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

    def class_counts(self, split: str) -> dict[str, int] | None:
        if self.task.is_boundary or not is_labelled(self.splits[split]):
            return None
        counts = np.bincount(numbers(self.splits[split], "label"), minlength=len(self.task.classes))
        return dict(zip(self.task.classes, counts.tolist(), strict=True))

    def is_official(self) -> bool:
        """Whether these are a track's complete files, so that published scores compare."""
        sizes = tuple(len(rows) for rows in self.splits.values())
        return (
            self.track in TRACKS and not self.limited and sizes == TRACKS[self.track].official_rows
        )

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "origin": self.origin,
            "track": self.track,
            "demo": self.is_demo,
            "official": self.is_official(),
            **self.task.saved(),
            "label_map": self.label_map,
            "splits": {name: self._describe_split(name) for name in self.splits},
        }

    def _describe_split(self, name: str) -> dict[str, Any]:
        rows = self.splits[name]
        fields = [column(rows, field) for field in ("label", "model", "source", "group")]
        return {
            "rows": len(rows),
            "limited": name in self.limited,
            "class_counts": self.class_counts(name),
            "ids_hash": digest(ids_of(rows)),
            "hash": digest([ids_of(rows), texts_digest(column(rows, "text")), fields]),
        }
