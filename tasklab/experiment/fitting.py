"""The fits of one run: a fresh detector for each fold, then one on all training rows."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tasklab.context import current, using
from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, column, numbers, take
from tasklab.detectors.base import Detector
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
from tasklab.heads.threshold import pooled
from tasklab.record.run import Run
from tasklab.util.console import printable, say
from tasklab.util.seeds import seed_libraries
from tasklab.util.texts import Tallies

Pruner = Callable[[Folds], bool]
"""Whether the scores of the folds so far are reason to stop."""


@dataclass
class RunLog:
    """What the record keeps of how a run went."""

    notes: list[str] = field(default_factory=list)
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    tallies: Tallies = field(default_factory=Tallies)
    earlier_counts: dict[str, int] = field(default_factory=dict)
    """Those of the runs that this one builds on."""
    fitted: dict[str, Any] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = time.perf_counter() - start


@dataclass
class Fitter:
    """Each stage stores its outcome in the workspace, so that none is done twice."""

    template: Detector
    corpus: Corpus
    folds: list[Fold]
    workspace: Workspace
    tracker: Tracker
    log: RunLog

    def cross_validate(self, should_prune: Pruner) -> Predictions:
        """Each training row's prediction, from the one detector that never saw it."""
        task, metric = self.corpus.task, evaluation_of(self.corpus.task).headline
        scores: list[dict[str, float]] = []
        statistics = []

        def predict(number: int, fold: Fold) -> np.ndarray:
            stage = f"fold{number}"
            if should_prune(scores) and self.workspace.load(stage) is None:
                self.workspace.discard()
                raise Pruned(scores)
            probabilities, own_statistics, is_new = self.score_fold(number)
            statistics.append(own_statistics)
            scores.append(self.assess_fold(fold, Predictions.of(task, probabilities)).metrics)
            value = metric.show(scores[-1][metric.name])
            title = "" if fold.name == str(number) else f" ({printable(fold.name)})"
            how = f"{self.log.seconds[stage]:.0f} s" if is_new else "done earlier"
            say(f"Fold {number} of {len(self.folds)}{title}: {metric.title} {value} ({how})")
            return probabilities

        predicted = Predictions.of(task, cross_predict(task, self.folds, predict))
        if not all(statistics):
            return predicted
        order = np.argsort(np.concatenate([fold.scored for fold in self.folds]))
        return replace(predicted, scores=pooled(statistics)[order])

    def score_fold(self, number: int) -> tuple[np.ndarray, Any, bool]:
        """Its rows' probabilities, its detector's `last_statistics`, and whether it was fitted."""
        stage, fold, train = f"fold{number}", self.folds[number - 1], self.corpus.train
        with self.workspace.stage_lock(stage):
            if outcome := self.workspace.load(stage):
                return self._replay(stage, outcome)["cv"], outcome["statistics"], False
            with self.log.timing(stage):
                detector = self._fit(stage, take(train, fold.train))
                probabilities = detector.predict_proba(column(take(train, fold.scored), "text"))
            self._store(stage, {"cv": probabilities}, statistics=detector.last_statistics())
        return probabilities, detector.last_statistics(), True

    def assess_fold(self, fold: Fold, predicted: Predictions) -> Result:
        labels, units = (numbers(self.corpus.train, key)[fold.scored] for key in ("label", "unit"))
        return assess(self.corpus.task, GoldRows(labels, units), predicted, intervals=())

    def refit(self) -> tuple[Detector, dict[str, np.ndarray]]:
        """The detector as saved in the draft, and its predictions of dev and test."""
        folder, log = self.workspace.draft / "detector", self.log
        with self.workspace.stage_lock("refit"):
            if outcome := self.workspace.load("refit"):
                with suppress(UserError):  # Its files are damaged, so it is fitted again.
                    saved = load_detector(folder, self.template.trust())
                    say("The fit on the whole training split was made earlier")
                    log.fitted = outcome["fitted"]
                    log.tallies.add_stored(outcome["tallies"])
                    return saved, self._replay("refit", outcome)
            say("Fitting on the whole training split")
            self.workspace.clear_draft()
            with log.timing("refit"):
                detector = self._fit("refit", self.corpus.train)
                detector.save(folder)
            with log.timing("predict"):
                splits = self.corpus.held_out().items()
                predicted = {s: detector.predict_proba(column(rows, "text")) for s, rows in splits}
            saved = write_checks(folder, detector, column(self.corpus.train, "text"))
            log.fitted = detector.report()
            self._store("refit", predicted, fitted=log.fitted, tallies=log.tallies.stored())
        return saved, predicted

    def combine(self, vote: Vote, runs: Sequence[Run]) -> tuple[Detector, dict[str, np.ndarray]]:
        """Like `refit`, and with CV's predictions too, from the records of a vote's members."""
        folder, task = self.workspace.draft / "detector", self.corpus.task
        self.workspace.clear_draft()
        vote, self.log.fitted = vote.clone(), {"member_runs": [run.path.name for run in runs]}
        for number, run in enumerate(runs):
            shutil.copytree(run.path / "detector", folder / "members" / str(number))
            vote.members[number] = replace(vote.members[number], detector=run.detector)
            self.log.seconds[f"member{number + 1}"] = run.record.seconds["total"]
            self.log.earlier_counts |= run.record.counts
            self.log.notes += run.record.notes
        vote.task = task
        vote.write_manifest(folder, **vote.settings())
        return write_checks(folder, vote, column(self.corpus.train, "text")), {
            split: vote.combine([task.probabilities_in(run.predictions(split)) for run in runs])
            for split in runs[0].splits("predictions")
        }

    def _store(self, stage: str, predicted: Mapping[str, np.ndarray], **more: Any) -> None:
        rows = self.corpus.task.prediction_rows
        outcome = {
            "predicted": {split: rows(range(len(one)), one) for split, one in predicted.items()},
            "curve": self.log.curves.get(stage, []),
            "seconds": self.log.seconds,
            "notes": list(dict.fromkeys(self.log.notes)),
        }
        self.workspace.store(stage, outcome | more)

    def _replay(self, stage: str, outcome: Mapping[str, Any]) -> dict[str, np.ndarray]:
        for point in outcome["curve"]:
            self._add_point(stage, point)
        self.log.notes += outcome["notes"]
        self.log.seconds = outcome["seconds"] | self.log.seconds
        stored = outcome["predicted"].items()
        return {split: self.corpus.task.probabilities_in(rows) for split, rows in stored}

    def _fit(self, stage: str, rows: Dataset) -> Detector:
        seed_libraries(current().seed)
        detector, checkpoints = self.template.clone(), self.workspace.checkpoints(stage)
        with using(stage=stage, checkpoint_dir=checkpoints, log=partial(self._add_point, stage)):
            detector.fit(rows, self.corpus.task)
        return detector

    def _add_point(self, stage: str, point: Mapping[str, float]) -> None:
        self.log.curves.setdefault(stage, []).append(dict(point))
        self.tracker.log_point(stage, point)
