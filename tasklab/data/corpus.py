"""A dataset in memory: loading it, dividing and sampling its rows, and what its splits share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from tasklab.cache import load_folder, store_folder
from tasklab.data.names import label_key
from tasklab.data.rows import (
    Dataset,
    Row,
    column,
    is_labelled,
    numbers,
    read_dataset,
    sketches_of,
    take,
    to_dataset,
    write_dataset,
)
from tasklab.data.task import BOUNDARY, Task
from tasklab.errors import require
from tasklab.util.files import file_digest, read_json, write_json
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


def partition(
    labels: np.ndarray, units: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Give each row a part, keeping units whole and each class close to `shares`."""
    # scikit-learn's StratifiedGroupKFold has no unequal shares, and is slow with 100,000 groups.
    _, first_rows, unit_of_row, unit_sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    _, classes, totals = np.unique(labels, return_inverse=True, return_counts=True)
    counts = np.zeros((len(unit_sizes), len(totals)), dtype=np.int64)
    np.add.at(counts, (unit_of_row, classes), 1)
    main_class = (counts > 0).argmax(axis=1)
    shuffled = np.random.default_rng(seed).permutation(np.argsort(first_rows))
    # Large units go first, so that the small ones can even out what is left.
    order = shuffled[np.lexsort((main_class[shuffled], -unit_sizes[shuffled]))]

    wanted = np.array(shares)
    filled = np.zeros((len(shares), len(totals)), dtype=np.int64)
    part_of = np.empty(len(unit_sizes), dtype=np.int64)
    for unit in order[unit_sizes[order] > 1]:
        # The part that is emptiest in this unit's classes, or among equals the smallest.
        fullness = (counts[unit] * filled / totals**2).sum(axis=1) / wanted
        part_of[unit] = np.lexsort((filled.sum(axis=1) / wanted, fullness))[0]
        filled[part_of[unit]] += counts[unit]
    for label, total in enumerate(totals):
        # The same rule for all lone rows of a class at once: rank every place that one could take.
        lone = order[(unit_sizes[order] == 1) & (main_class[order] == label)]
        ahead = np.arange(len(lone))
        fullness = (filled[:, [label]] + ahead) / total**2 / wanted[:, None]
        sizes = (filled.sum(axis=1, keepdims=True) + ahead) / wanted[:, None]
        part_of[lone] = np.lexsort((sizes.ravel(), fullness.ravel()))[: len(lone)] // len(lone)
        filled[:, label] += np.bincount(part_of[lone], minlength=len(shares))
    return np.asarray(part_of[unit_of_row])


def hold_out(
    labels: np.ndarray, units: np.ndarray, share: float, seed: int, key: str
) -> tuple[np.ndarray, np.ndarray]:
    """The positions kept and the positions held out. Every class stays among the kept."""
    held = partition(labels, units, (1 - share, share), seed) == 1
    for label in np.setdiff1d(labels, labels[~held]):
        held &= ~np.isin(units, units[labels == label])
    require(
        held.any(),
        f"{key}={share} cannot be split off {len(labels)} rows: each class needs at least two "
        "texts that are neither duplicates nor in one group. Add rows, or raise the limit.",
    )
    return np.flatnonzero(~held), np.flatnonzero(held)


def sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """The positions of a stratified sample, which does not depend on how classes are numbered."""
    order = np.random.default_rng(seed).permutation(len(labels))
    depth = np.empty(len(labels))
    for label in np.unique(labels):
        of_class = labels[order] == label
        depth[of_class] = np.arange(of_class.sum()) / of_class.sum()
    return np.sort(order[np.argsort(depth, kind="stable")[:size]])


_DETAILS = "corpus.json"
# A user's texts are never written to the cache, so the last corpus waits here for the next job.
_last: dict[str, Corpus] = {}


def load_corpus(source: Source, keys: Mapping[str, Any], seed: int) -> Corpus:
    """A source with `load_sample` takes the samples itself, and need not hold all its rows."""
    limits = keys.get("limit"), keys.get("train_limit")
    sizes, content = limits_of(*limits), content_of(source)
    identity = repr([content, limits, seed])
    if content and (corpus := _last.get(identity) or load_folder("corpus", identity, _read)):
        return corpus
    _last.clear()
    sample_of = getattr(source, "load_sample", None)
    corpus = sample_of(sizes, seed) if sample_of else source.load().limit(*limits, seed)
    # A file may have been written to meanwhile.
    if content and content == content_of(source):
        if corpus.is_public:
            store_folder("corpus", identity, partial(_write, corpus))
        else:
            _last[identity] = corpus
    return corpus


def content_of(source: Any) -> list[str] | None:
    """All that decides what it loads. None where that is unknown, as for a user's class."""
    is_ours = type(source).__module__.startswith("tasklab.")
    if not is_ours or not (paths := source.inputs()) or not all(map(Path.is_file, paths)):
        return None
    return [repr(source), *(f"{path} {file_digest(path)}" for path in paths)]


def _write(corpus: Corpus, folder: Path) -> None:
    task = None if corpus.task == BOUNDARY else corpus.task.classes
    write_json(folder / _DETAILS, vars(corpus) | {"task": task, "splits": list(corpus.splits)})
    for split, rows in corpus.splits.items():
        write_dataset(rows, folder / f"{split}.arrow")


def _read(folder: Path) -> Corpus:
    details = read_json(folder / _DETAILS)
    details["task"] = Task(tuple(details["task"])) if details["task"] else BOUNDARY
    details["splits"] = {s: read_dataset(folder / f"{s}.arrow") for s in details["splits"]}
    return Corpus(**details | {key: tuple(details[key]) for key in ("official_rows", "limited")})


def overlap(corpus: Corpus) -> dict[str, dict[str, int]]:
    """How many rows of dev and test repeat or nearly repeat a training text, or share its group."""
    texts = sketches_of(corpus.train)
    groups = {label_key(group) for group in column(corpus.train, "group") if group}
    return {
        split: {
            "texts": int(sketches_of(rows).occur_in(texts).sum()),
            "groups": sum(label_key(group) in groups for group in column(rows, "group") if group),
        }
        for split, rows in corpus.held_out().items()
    }


def data_notes(corpus: Corpus, shared: dict[str, dict[str, int]]) -> list[str]:
    """What a reader of the scores must know about these splits."""
    notes = list(corpus.notes)
    trained = corpus.class_counts("train") or {}
    for split, ties in shared.items():
        size, counts = len(corpus.splits[split]), corpus.class_counts(split)
        if not is_labelled(corpus.splits[split]):
            notes.append(f"The {split} split has no labels: it is predicted, and has no scores.")
        notes.extend(
            f"The class {name!r} has {count:,} {split} rows and none in train. It is never "
            "predicted, so they count as errors."
            for name, count in (counts or {}).items()
            if count and not trained[name]
        )
        if ties["texts"]:
            notes.append(
                f"{ties['texts']:,} of {size:,} {split} texts are also in train, as they are or "
                "with small changes."
            )
        if ties["groups"]:
            notes.append(f"{ties['groups']:,} of {size:,} {split} rows share a group with train.")
    return notes
