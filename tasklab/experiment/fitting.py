"""The fits of one run: a fresh detector for each fold, then one on all training rows."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.context import current, using
from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, column, numbers, take
from tasklab.detectors.augmented import Augmented
from tasklab.detectors.base import Detector
from tasklab.detectors.calibrated import Balanced, Calibrated
from tasklab.detectors.ensemble import Vote
from tasklab.detectors.loading import load_detector, write_checks
from tasklab.errors import UserError
from tasklab.evaluation.assessment import Result, assess
from tasklab.evaluation.folds import Fold, cross_predict
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.tasks import evaluation_of
from tasklab.experiment.sweeps.outcomes import Folds, Pruned
from tasklab.experiment.tracking import Tracker
from tasklab.experiment.workspace import Workspace
from tasklab.heads.threshold import Statistics, Threshold, pooled
from tasklab.record.run import Run
from tasklab.util.console import printable, say
from tasklab.util.seeds import seed_libraries
from tasklab.util.texts import Tallies

Pruner = Callable[[Folds], bool]
"""Whether the scores of the folds so far are reason to stop."""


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

    def cross_validate(self, folds: Sequence[Fold], should_prune: Pruner) -> Predictions:
        """Each training row's prediction, from the one detector that never saw it."""
        task, metric = self.corpus.task, evaluation_of(self.corpus.task).headline
        scores: list[dict[str, float]] = []
        statistics: list[Statistics] = []

        def predict(number: int, fold: Fold) -> np.ndarray:
            stage = f"fold{number}"
            if should_prune(scores) and self.workspace.load(stage) is None:
                self.workspace.discard()
                raise Pruned(scores)
            probabilities, thresholded, is_new = self.score_fold(stage, fold)
            statistics.extend([thresholded] if thresholded else [])
            scores.append(
                assess_fold(self.corpus, fold, Predictions.of(task, probabilities)).metrics
            )
            value = metric.show(scores[-1][metric.name])
            title = "" if fold.name == str(number) else f" ({printable(fold.name)})"
            how = f"{self.journal.seconds[stage]:.0f} s" if is_new else "done earlier"
            say(f"Fold {number} of {len(folds)}{title}: {metric.title} {value} ({how})")
            return probabilities

        predicted = Predictions.of(task, cross_predict(task, folds, predict))
        if not statistics:
            return predicted
        order = np.argsort(np.concatenate([fold.scored for fold in folds]))
        return replace(predicted, scores=pooled(statistics)[order])

    def score_fold(self, stage: str, fold: Fold) -> tuple[np.ndarray, Statistics | None, bool]:
        """Its rows' probabilities, what a threshold made them from, and whether it was fitted."""
        with self.workspace.stage_lock(stage):
            if outcome := self.workspace.load(stage):
                return self._replay(stage, outcome)["cv"], outcome.get("statistics"), False
            with self.journal.timing(stage):
                detector = self._fit(stage, take(self.corpus.train, fold.train))
                texts = column(take(self.corpus.train, fold.scored), "text")
                probabilities = detector.predict_proba(texts)
                statistics = _thresholded(detector, texts, probabilities)
            self._store(stage, {"cv": probabilities}, [stage], statistics=statistics)
        return probabilities, statistics, True

    def refit(self) -> tuple[Detector, dict[str, np.ndarray]]:
        """The detector as saved in the draft, and its predictions of dev and test."""
        folder, journal = self.workspace.draft / "detector", self.journal
        with self.workspace.stage_lock("refit"):
            if outcome := self.workspace.load("refit"):
                with suppress(UserError):  # Its files are damaged, so it is fitted again.
                    saved = load_detector(folder, self.template.trust())
                    say("The fit on the whole training split was made earlier")
                    journal.fitted = outcome["fitted"]
                    journal.tallies.add_stored(outcome["tallies"])
                    return saved, self._replay("refit", outcome)
            say("Fitting on the whole training split")
            self.workspace.clear_draft()
            with journal.timing("refit"):
                detector = self._fit("refit", self.corpus.train)
                detector.save(folder)
            with journal.timing("predict"):
                splits = self.corpus.held_out().items()
                predicted = {
                    split: detector.predict_proba(column(rows, "text")) for split, rows in splits
                }
            saved = write_checks(folder, detector, column(self.corpus.train, "text"))
            journal.fitted = detector.report()
            more = {"fitted": journal.fitted, "tallies": journal.tallies.stored()}
            self._store("refit", predicted, ["refit", "predict"], **more)
        return saved, predicted

    def _store(
        self, stage: str, predicted: Mapping[str, np.ndarray], timed: list[str], **more: Any
    ) -> None:
        rows = self.corpus.task.prediction_rows
        outcome = {
            "predicted": {split: rows(range(len(one)), one) for split, one in predicted.items()},
            "curve": self.journal.curves.get(stage, []),
            "seconds": {name: self.journal.seconds[name] for name in timed},
            "notes": self.journal.notes,
        }
        self.workspace.store(stage, outcome | more)

    def _replay(self, stage: str, outcome: Mapping[str, Any]) -> dict[str, np.ndarray]:
        for point in outcome["curve"]:
            self._log(stage, point)
        for message in outcome["notes"]:
            self.journal.note(message)
        self.journal.seconds |= outcome["seconds"]
        stored = outcome["predicted"].items()
        return {split: self.corpus.task.probabilities_in(rows) for split, rows in stored}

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


def assess_fold(corpus: Corpus, fold: Fold, predicted: Predictions) -> Result:
    labels, units = (numbers(corpus.train, name)[fold.scored] for name in ("label", "unit"))
    return assess(corpus.task, GoldRows(labels, units), predicted, intervals=())


def _thresholded(
    detector: Detector, texts: list[str], probabilities: np.ndarray
) -> Statistics | None:
    """The texts' statistic, where the detector is a threshold on one."""
    inner = detector
    # These keep the order of their detector's scores. A scale by length does not.
    while isinstance(inner, Augmented | Balanced | Calibrated):
        inner = inner.detector
    if not isinstance(head := getattr(inner, "head", None), Threshold):
        return None
    return head.statistics(probabilities if inner is detector else inner.predict_proba(texts))


def combine_runs(
    vote: Vote, members: Sequence[Run], draft: Path, journal: Journal, trained_on: list[str]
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
    return write_checks(draft / "detector", vote, trained_on), {
        split: vote.combine([task.probabilities_in(run.predictions(split)) for run in members])
        for split in members[0].splits("predictions")
    }
