"""Cross-validation schemes. Each scores every row once, and trains on none of a scored unit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tasklab.context import current
from tasklab.data.corpus import partition
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN, Task
from tasklab.errors import require
from tasklab.util.hashing import digest
from tasklab.util.settings import choice, setting, whole

MAX_HELD_OUT = 50


@dataclass(frozen=True)
class Fold:
    name: str
    train: np.ndarray
    scored: np.ndarray

    def digest(self) -> str:
        return digest([self.train.tolist(), self.scored.tolist()])


class Scheme(Protocol):
    @property
    def name(self) -> str: ...

    def split(self, rows: Dataset, task: Task) -> list[Fold]: ...


def cross_predict(
    task: Task, folds: Sequence[Fold], predict: Callable[[int, Fold], np.ndarray]
) -> np.ndarray:
    """Each row's probabilities, from the one fold that scores it. Folds are numbered from 1."""
    probabilities = task.blank(sum(len(fold.scored) for fold in folds))
    for number, fold in enumerate(folds, 1):
        probabilities[fold.scored] = predict(number, fold)
    return probabilities


def check_folds(folds: Sequence[Fold], rows: Dataset) -> None:
    """A scheme of the user's must keep the promises that the built-in ones do."""
    if not folds:
        return
    units = numbers(rows, "unit")
    positions = np.arange(len(rows))
    times = np.bincount(np.concatenate([positions[f.scored] for f in folds]), minlength=len(rows))
    require(
        (times == 1).all(),
        f"cv must score every training row exactly once, but it leaves {(times == 0).sum():,} "
        f"unscored and scores {(times > 1).sum():,} more than once.",
    )
    for fold in folds:
        require(
            not np.isin(units[fold.scored], units[fold.train]).any(),
            f"cv: fold {fold.name} trains on rows that it scores, or on their duplicates or "
            "groups. Keep each value of the rows' `unit` on one side.",
        )


@dataclass
class NoFolds:
    name = "none"

    def split(self, rows: Dataset, task: Task) -> list[Fold]:
        return []


@dataclass
class Stratified:
    folds: int = setting(5, "The number of folds.", whole(2))

    name = "stratified"

    def split(self, rows: Dataset, task: Task) -> list[Fold]:
        labels, units = task.strata(numbers(rows, "label")), numbers(rows, "unit")
        for label in np.unique(labels):
            count = len(np.unique(units[labels == label]))
            what = f"The class {task.classes[label]!r}" if labels.any() else "The dataset"
            require(
                count >= self.folds,
                f"{what} has {count} independent training rows "
                f"(duplicates and groups count once), too few for cv.folds={self.folds}. Add "
                "rows, lower cv.folds or use cv=none.",
            )
        parts = partition(labels, units, [1] * self.folds, current().split_seed)
        return [
            Fold(str(part + 1), np.flatnonzero(parts != part), np.flatnonzero(parts == part))
            for part in np.unique(parts)
        ]


@dataclass
class HeldOut:
    """A fold for each source or generator, which its detector has never seen."""

    column: str = setting("source", "Set by the name of the folds.", choice("source", "model"))

    @property
    def name(self) -> str:
        return f"by_{self.column}"

    def split(self, rows: Dataset, task: Task) -> list[Fold]:
        task.require_classes(f"cv={self.name} needs classes. Use cv=stratified.")
        require(
            task.is_binary or self.column != "model",
            "cv=by_model cannot work where the generator is the label: the class that is held "
            "out could never be predicted. Use cv=by_source.",
        )
        labels, units = numbers(rows, "label"), numbers(rows, "unit")
        is_human = labels == HUMAN
        values = np.array([(value or "").casefold() for value in column(rows, self.column)], object)
        names = self._held_out_names(values[~is_human])
        position = {name: number for number, name in enumerate(names)}
        origins = np.array([position.get(value, -1) for value in values])
        if self.column == "model":
            origins[is_human] = -1

        parts = _spread_humans(origins, is_human, units, len(names))
        if len(np.unique(parts[is_human])) < len(names) and self.column == "source":
            current().note(
                "A source has no human rows, so all human rows are spread over the folds: some "
                "are scored by a detector that has seen their source."
            )
            parts = _spread_humans(np.where(is_human, -1, origins), is_human, units, len(names))
        folds = [
            fold
            for number, name in enumerate(names)
            for fold in _folds_for(name, parts == number, origins != number, labels, units)
        ]
        for fold in folds:
            require(
                is_human[fold.train].any() and not is_human[fold.train].all(),
                f"cv={self.name}: without {fold.name!r}, the training rows are not both human "
                "and machine. Use cv=stratified.",
            )
        return folds

    def _held_out_names(self, machine_values: np.ndarray) -> list[str]:
        names = sorted(set(machine_values))
        require(
            "" not in names,
            f"cv={self.name} needs a `{self.column}` for every machine row of the training "
            "split. Add that column, or use cv=stratified.",
        )
        require(
            2 <= len(names) <= MAX_HELD_OUT,
            f"cv={self.name} needs machine rows with 2 to {MAX_HELD_OUT} different values of "
            f"`{self.column}`, and there are {len(names)}. Use cv=stratified.",
        )
        return names


def _spread_humans(
    origins: np.ndarray, is_human: np.ndarray, units: np.ndarray, count: int
) -> np.ndarray:
    """Give a fold to each human row that has none, where human rows are scarcest."""
    parts = origins.copy()
    placed = parts >= 0
    machines = np.bincount(parts[placed & ~is_human], minlength=count)
    humans = np.bincount(parts[placed & is_human], minlength=count)
    # A human row prefers a fold that scores its group, which is kept out of training there anyway.
    folds_of: dict[int, set[int]] = {}
    for unit, part in zip(units[placed].tolist(), parts[placed].tolist(), strict=True):
        folds_of.setdefault(unit, set()).add(part)
    shuffled = np.random.default_rng(current().split_seed).permutation(np.flatnonzero(~placed))
    for row in sorted(shuffled, key=lambda row: len(folds_of.get(units[row], range(count)))):
        choices = sorted(folds_of.get(units[row], range(count)))
        parts[row] = min(choices, key=lambda part: humans[part] / machines[part])
        humans[parts[row]] += 1
        folds_of.setdefault(units[row], {parts[row]})
    for empty in np.flatnonzero(humans == 0):
        spare = np.flatnonzero(~placed & (parts == humans.argmax()))
        if len(spare) > 1:
            humans[parts[spare[0]]] -= len(spare) // 2
            humans[empty] += len(spare) // 2
            parts[spare[: len(spare) // 2]] = empty
    return parts


def _folds_for(
    name: str, scored: np.ndarray, unseen: np.ndarray, labels: np.ndarray, units: np.ndarray
) -> Iterator[Fold]:
    """One fold; or two, where its groups reach into most other rows, as in a parallel corpus."""

    def fold(title: str, rows: np.ndarray) -> Fold:
        return Fold(title, np.flatnonzero(unseen & ~np.isin(units, units[rows])), rows)

    whole = fold(name, np.flatnonzero(scored))
    other_machines = (unseen & (labels != HUMAN)).sum()
    if 2 * (labels[whole.train] != HUMAN).sum() >= other_machines:
        yield whole
        return
    halves = partition(labels[scored], units[scored], (1, 1), current().split_seed)
    for half in np.unique(halves):
        yield fold(f"{name} {half + 1}/2", whole.scored[halves == half])
