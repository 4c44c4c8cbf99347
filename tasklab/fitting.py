"""The fits of one run: a fresh detector for each fold, then one on all training rows."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tasklab.context import current, using
from tasklab.data.corpus import Corpus
from tasklab.data.rows import column, numbers, take
from tasklab.detector import Detector
from tasklab.evaluation.folds import Fold
from tasklab.runs.tracking import Tracker
from tasklab.runs.workspace import Workspace
from tasklab.support.console import printable, say
from tasklab.support.tallies import Tallies

if TYPE_CHECKING:
    from datasets import Dataset


@dataclass
class Journal:
    """What the record keeps of how a run went."""

    notes: list[str] = field(default_factory=list)
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    tallies: Tallies = field(default_factory=Tallies)
    fitted: dict[str, Any] = field(default_factory=dict)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start


@dataclass
class Fitter:
    template: Detector
    corpus: Corpus
    workspace: Workspace
    tracker: Tracker
    journal: Journal

    def cross_validate(self, folds: Sequence[Fold]) -> np.ndarray:
        """Each training row's probabilities, from the one detector that never saw it."""
        rows, task = self.corpus.train, self.corpus.task
        labels = numbers(rows, "label")
        probabilities = np.zeros((len(rows), len(task.classes)))
        for number, fold in enumerate(folds, 1):
            stage = f"fold{number}"
            recalled = self._recall(stage)
            found = self._score_fold(stage, fold) if recalled is None else recalled
            probabilities[fold.scored] = found
            accuracy = (task.decode(found) == labels[fold.scored]).mean()
            title = "" if fold.name == str(number) else f" ({printable(fold.name)})"
            how = f"{self.journal.seconds[stage]:.0f} s" if recalled is None else "done earlier"
            say(f"Fold {number} of {len(folds)}{title}: accuracy {100 * accuracy:.1f} ({how})")
        return probabilities

    def refit_and_predict(self, save_to: Path) -> dict[str, np.ndarray]:
        say("Fitting on the whole training split")
        with self.journal.timing("refit"):
            detector = self._fit("refit", self.corpus.train)
            detector.save(save_to)
            self.journal.fitted = detector.report()
        with self.journal.timing("predict"):
            return {
                split: detector.predict_proba(column(rows, "text"))
                for split, rows in self.corpus.splits.items()
                if split != "train"
            }

    def _score_fold(self, stage: str, fold: Fold) -> np.ndarray:
        with self.journal.timing(stage):
            detector = self._fit(stage, take(self.corpus.train, fold.train))
            found = detector.predict_proba(column(take(self.corpus.train, fold.scored), "text"))
        outcome = {
            "probabilities": found.tolist(),
            "curve": self.journal.curves.get(stage, []),
            "seconds": self.journal.seconds[stage],
            "notes": self.journal.notes,
        }
        self.workspace.keep(stage, outcome)
        return found

    def _recall(self, stage: str) -> np.ndarray | None:
        if (outcome := self.workspace.recall(stage)) is None:
            return None
        for point in outcome["curve"]:
            self._log(stage, point)
        for message in outcome["notes"]:
            self.journal.note(message)
        self.journal.seconds[stage] = outcome["seconds"]
        return np.array(outcome["probabilities"])

    def _fit(self, stage: str, rows: Dataset) -> Detector:
        _seed_libraries(current().seed)
        detector = self.template.fresh()
        with using(
            stage=stage,
            checkpoint_dir=self.workspace.checkpoints(stage),
            log=lambda point: self._log(stage, point),
        ):
            detector.fit(rows, self.corpus.task)
        return detector

    def _log(self, stage: str, point: Mapping[str, float]) -> None:
        self.journal.curves.setdefault(stage, []).append(dict(point))
        self.tracker.log_point(stage, point)


def _seed_libraries(seed: int) -> None:
    """For users' components, and so that a fit does not depend on which folds ran before it."""
    import torch

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
