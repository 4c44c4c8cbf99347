"""The fits of one run: a fresh detector for each fold, then one on all training rows."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.context import current, using
from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, column, numbers, take
from tasklab.detectors.base import Detector
from tasklab.detectors.ensemble import Vote
from tasklab.evaluation.folds import Fold, cross_predict
from tasklab.evaluation.tasks import evaluation_of
from tasklab.experiment.tracking import Tracker
from tasklab.experiment.workspace import Workspace
from tasklab.record.run import Run
from tasklab.util.console import printable, say
from tasklab.util.seeds import seed_libraries
from tasklab.util.tallies import Tallies


@dataclass
class Journal:
    """What the record keeps of how a run went."""

    notes: list[str] = field(default_factory=list)
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    tallies: Tallies = field(default_factory=Tallies)
    earlier_counts: dict[str, int] = field(default_factory=dict)
    """Those of the runs that this one builds on."""
    fitted: dict[str, Any] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        return self.earlier_counts | self.tallies.counts()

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
        evaluation, labels = evaluation_of(self.corpus.task), numbers(self.corpus.train, "label")

        def predict(number: int, fold: Fold) -> np.ndarray:
            stage, metric = f"fold{number}", evaluation.headline
            recalled = self._recall(stage)
            found = self._score_fold(stage, fold) if recalled is None else recalled
            value = metric.show(evaluation.score(labels[fold.scored], found).values[metric.name])
            title = "" if fold.name == str(number) else f" ({printable(fold.name)})"
            how = f"{self.journal.seconds[stage]:.0f} s" if recalled is None else "done earlier"
            say(f"Fold {number} of {len(folds)}{title}: {metric.title} {value} ({how})")
            return found

        return cross_predict(self.corpus.task, folds, predict)

    def refit(self, draft: Path) -> Detector:
        say("Fitting on the whole training split")
        with self.journal.timing("refit"):
            detector = self._fit("refit", self.corpus.train)
            detector.save(draft / "detector")
        self.journal.fitted = detector.report()
        return detector

    def predict(self, detector: Detector) -> dict[str, np.ndarray]:
        with self.journal.timing("predict"):
            splits = self.corpus.held_out().items()
            return {split: detector.predict_proba(column(rows, "text")) for split, rows in splits}

    def _score_fold(self, stage: str, fold: Fold) -> np.ndarray:
        with self.journal.timing(stage):
            detector = self._fit(stage, take(self.corpus.train, fold.train))
            found = detector.predict_proba(column(take(self.corpus.train, fold.scored), "text"))
        outcome = {
            "predictions": self.corpus.task.prediction_rows(range(len(found)), found),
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
        return self.corpus.task.probabilities_in(outcome["predictions"])

    def _fit(self, stage: str, rows: Dataset) -> Detector:
        seed_libraries(current().seed)
        detector = self.template.clone()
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


def combine_runs(
    vote: Vote, members: Sequence[Run], draft: Path, journal: Journal
) -> tuple[Detector, dict[str, np.ndarray]]:
    """A vote's saved detector and its predictions, from the records of its members."""
    fitted = zip(vote.members, members, strict=True)
    vote = replace(vote, members=[replace(member, detector=run.detector) for member, run in fitted])
    vote.task = task = members[0].detector.task
    vote.save_from([run.path / "detector" for run in members], draft / "detector")
    for number, run in enumerate(members, 1):
        journal.seconds[f"member{number}"] = run.record.seconds["total"]
        journal.earlier_counts |= run.record.counts
        for message in run.record.notes:
            journal.note(message)
    journal.fitted = {"member_runs": [run.path.name for run in members]}
    return vote, {
        split: vote.combine([task.probabilities_in(run.predictions(split)) for run in members])
        for split in members[0].splits("predictions")
    }
