"""Fits inside a fit, for stages that must learn from predictions on unseen rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tasklab.context import Context, current, using
from tasklab.data.rows import column, take
from tasklab.data.task import Task
from tasklab.detectors.base import Detector
from tasklab.errors import UserError, require_choice, require_whole
from tasklab.evaluation.folds import Fold, HeldOut, Scheme, Stratified
from tasklab.util.seeds import seed_libraries

if TYPE_CHECKING:
    from datasets import Dataset


@contextmanager
def inner_fit(name: str, **changes: Any) -> Iterator[None]:
    """It has its own checkpoints, and starts from the seed, as a run of its own would."""
    outer = current()
    checkpoints = outer.checkpoint_dir and outer.checkpoint_dir / name
    seed_libraries(outer.seed)
    with using(stage=f"{outer.stage}/{name}", checkpoint_dir=checkpoints, **changes):
        yield


@dataclass(frozen=True)
class InnerFolds:
    key: str
    """The config node to name in messages."""
    cv: str = "stratified"
    folds: int = 3

    def describe(self) -> dict[str, Any]:
        require_choice(f"{self.key}.cv", self.cv, "stratified", "by_source", "by_model")
        require_whole(f"{self.key}.folds", self.folds, 2)
        return {"cv": self.cv} | ({"folds": self.folds} if self.cv == "stratified" else {})

    def split(self, rows: Dataset, task: Task) -> list[Fold]:
        is_random = self.cv == "stratified"
        scheme: Scheme = Stratified(self.folds) if is_random else HeldOut(self.cv[len("by_") :])
        try:
            return scheme.split(rows, task)
        except UserError as error:
            raise UserError(
                f"The inner folds ({self.key}.cv, {self.key}.folds) cannot be made from the "
                f"training rows of {current().stage}. {error}"
            ) from error


def out_of_fold(template: Detector, rows: Dataset, task: Task, folds: list[Fold]) -> np.ndarray:
    """Each row's probabilities, from a copy of `template` that never saw it."""
    probabilities = task.blank(len(rows))
    for number, fold in enumerate(folds, 1):
        detector = template.fresh()
        with inner_fit(f"inner{number}", log=Context.log):
            detector.fit(take(rows, fold.train), task)
            texts = column(take(rows, fold.scored), "text")
            probabilities[fold.scored] = detector.probabilities(texts)
    return probabilities
