"""Fits inside a fit, for stages that must learn from predictions on unseen rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tasklab.context import Context, current, using
from tasklab.data.rows import Dataset, column, take
from tasklab.data.task import Task
from tasklab.detectors.base import Detector
from tasklab.errors import UserError
from tasklab.evaluation.folds import Fold, HeldOut, Scheme, Stratified, cross_predict
from tasklab.util.seeds import seed_libraries
from tasklab.util.settings import choice, setting, whole


@contextmanager
def inner_fit(name: str, **changes: Any) -> Iterator[None]:
    """It has its own checkpoints, and starts from the seed, as a run of its own would."""
    outer = current()
    checkpoints = outer.checkpoint_dir and outer.checkpoint_dir / name
    seed_libraries(outer.seed)
    with using(stage=f"{outer.stage}/{name}", checkpoint_dir=checkpoints, **changes):
        yield


@dataclass(kw_only=True)
class InnerFolds:
    cv: str = setting(
        "stratified", "The inner folds.", choice("stratified", "by_source", "by_model")
    )
    folds: int = setting(3, "How many, for `stratified`.", whole(2))

    def fold_settings(self) -> dict[str, Any]:
        return {"cv": self.cv} | ({"folds": self.folds} if self.cv == "stratified" else {})

    def split(self, rows: Dataset, task: Task, node: str) -> list[Fold]:
        is_random = self.cv == "stratified"
        scheme: Scheme = Stratified(self.folds) if is_random else HeldOut(self.cv[len("by_") :])
        try:
            return scheme.split(rows, task)
        except UserError as error:
            raise UserError(
                f"The inner folds ({node}.cv, {node}.folds) cannot be made from the "
                f"training rows of {current().stage}. {error}"
            ) from error


def out_of_fold(template: Detector, rows: Dataset, task: Task, folds: list[Fold]) -> np.ndarray:
    """Each row's probabilities, from a copy of `template` that never saw it."""

    def predict(number: int, fold: Fold) -> np.ndarray:
        detector = template.clone()
        with inner_fit(f"inner{number}", log=Context.log):
            detector.fit(take(rows, fold.train), task)
            return detector.probabilities(column(take(rows, fold.scored), "text"))

    return cross_predict(task, folds, predict)
