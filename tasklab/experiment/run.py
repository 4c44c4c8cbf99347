"""One experiment: load, cross-validate, refit, predict, record. Start reading here."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import to_builtins
from msgspec.structs import asdict

from tasklab.benchmarks import assess_on
from tasklab.cache import cached_json
from tasklab.context import using
from tasklab.data.corpus import Corpus, data_notes, overlap
from tasklab.data.rows import Dataset, column, is_labelled, numbers, spans_of, take
from tasklab.detectors.base import Detector
from tasklab.detectors.description import Scope
from tasklab.detectors.ensemble import Vote
from tasklab.detectors.loading import load_detector, write_checks
from tasklab.errors import UserError, disk_errors
from tasklab.evaluation.assessment import Result, assess
from tasklab.evaluation.folds import Fold, check_folds, cross_predict
from tasklab.evaluation.gold import GoldRows, Predictions, count_marked
from tasklab.evaluation.metrics import per_class
from tasklab.evaluation.tasks import evaluation_of
from tasklab.experiment.plan import Plan, describe_run
from tasklab.experiment.sweeps.outcomes import Folds, Pruned
from tasklab.experiment.tracking import Tracker
from tasklab.experiment.workspace import Workspace, show
from tasklab.heads.threshold import pooled
from tasklab.models.hardware import count_parameters, describe_hardware
from tasklab.record.run import Run, write_record
from tasklab.record.schema import FoldDetails, RunRecord, Setup
from tasklab.reports.summary import run_page, setup_text
from tasklab.util.console import printable, say
from tasklab.util.files import write_text
from tasklab.util.seeds import generators_restored, seed_libraries
from tasklab.util.texts import Tallies


@disk_errors()
@generators_restored()
def run_experiment(
    plan: Plan, owner: str | None = None, should_prune: Pruner = lambda _: False
) -> Run:
    """A sweep names the job that is the `owner`, and may stop it between two folds."""
    with (
        _loaded(plan, owner) as (plan, setup, fitter),
        fitter.workspace.claimed(plan.force) as attempt,
    ):
        corpus, workspace, tracker = fitter.corpus, fitter.workspace, fitter.tracker
        if attempt is None:
            run = _show(workspace.record, plan, corpus, was_done=True)
            tracker.report_to_agent(run.record)
            return run
        if plan.config["name"] is None:
            setup.title = workspace.earlier_title() or setup.title
        with tracker.started(setup, attempt):
            predicted = {}
            if isinstance(plan.detector, Vote):
                # It fits nothing of its own, so its members are ordinary runs.
                members = [run_experiment(_unnamed(member), owner) for member in plan.members]
                saved, by_split = fitter.combine(plan.detector, members)
            else:
                if fitter.folds:
                    predicted["cv"] = fitter.cross_validate(should_prune)
                saved, by_split = fitter.refit()
            for split, probabilities in by_split.items():
                predicted[split] = Predictions.of(corpus.task, probabilities)
                if saved.finds_passages() and any(spans_of(rows := corpus.rows_of(split))):
                    predicted[split] = replace(predicted[split], word_counts=_marked(saved, rows))
            if not saved.gives_probabilities():
                predicted = {s: replace(one, probabilities=None) for s, one in predicted.items()}

            record = measure(setup, fitter, predicted, saved)
            page = run_page(record, corpus, predicted, plan.config["quote_texts"], saved)
            write_text(workspace.draft / "report.html", page)
            write_record(workspace.draft, record, plan.config, corpus, fitter.folds, predicted)
            workspace.publish()
            tracker.log_record(record)
    return _show(workspace.record, plan, corpus)


@disk_errors()
def run_stage(plan: Plan, stage: str, owner: str) -> None:
    """Do one of `plan.stages` ahead of `run_experiment`, which then finds it done."""
    member, _, own = stage.partition("/")
    with _loaded(plan, owner) as (plan, _, fitter):
        if own:
            run_stage(plan.members[int(member.removeprefix("member")) - 1], own, owner)
            return
        with fitter.workspace.claimed(plan.force) as attempt:
            if attempt is None:
                return
        if stage == "refit":
            fitter.refit()
        else:
            fitter.score_fold(int(stage.removeprefix("fold")))


@contextmanager
def _loaded(plan: Plan, owner: str | None) -> Iterator[tuple[Plan, Setup, Fitter]]:
    log = RunLog()
    if not plan.is_built_in():
        import_module("torch")  # So that it is seeded, even if the user's code imports it late.
    with using(**plan.context(), note=log.notes.append, tally=log.tallies.add), ExitStack() as own:
        with log.timing("load"):
            corpus = plan.load_corpus()
            plan = plan.for_task(corpus.task)
            own.enter_context(using(trainer=plan.trainer, seed=plan.seed))
            plan.detector.check(corpus.task)
            evaluation_of(corpus.task).check_training(numbers(corpus.train, "label"))
            corpus.require_independent_rows()
            folds = plan.cv.split(corpus.train, corpus.task)
            check_folds(folds, corpus.train)
            final = plan.for_refit(corpus)
            setup = describe_run(plan, corpus)
        say(setup_text(setup))
        workspace = Workspace(plan.results_dir, setup.name, owner)
        tracker = Tracker(plan.tracking, plan.results_dir)
        fitter = Fitter(plan.detector, plan.seed, corpus, final, folds, workspace, tracker, log)
        yield plan, setup, fitter


def _marked(detector: Detector, rows: Dataset) -> np.ndarray:
    marked = detector.predict(texts := column(rows, "text"), judge_all=True)
    return np.array(list(map(count_marked, texts, column(rows, "label"), spans_of(rows), marked)))


def _unnamed(member: Plan) -> Plan:
    """A member's name is then only for a new record, and never renames one that exists."""
    return replace(member, config=member.config | {"name": None})


def _show(folder: Path, plan: Plan, corpus: Corpus, *, was_done: bool = False) -> Run:
    context = {"cache_dir": plan.cache_dir.absolute(), "trainer": plan.trainer}
    run = Run(folder, plan.detector.trust(), context)
    run.corpus = corpus
    return show(run, was_done=was_done, name=plan.config["name"])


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
    seed: int
    corpus: Corpus
    final: Corpus
    """The corpus as the refit sees it: with `refit_on=[train,dev]`, dev is part of train."""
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
                detector = self._fit("refit", self.final.train)
                detector.save(folder)
            with log.timing("predict"):
                splits = self.final.held_out().items()
                predicted = {s: detector.predict_proba(column(rows, "text")) for s, rows in splits}
            saved = write_checks(folder, detector, column(self.final.train, "text"))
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
        return write_checks(folder, vote, column(self.final.train, "text")), {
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
        seed_libraries(self.seed)
        detector, checkpoints = self.template.clone(), self.workspace.checkpoints(stage)
        with using(stage=stage, checkpoint_dir=checkpoints, log=partial(self._add_point, stage)):
            detector.fit(rows, self.corpus.task)
        return detector

    def _add_point(self, stage: str, point: Mapping[str, float]) -> None:
        self.log.curves.setdefault(stage, []).append(dict(point))
        self.tracker.log_point(stage, point)


def measure(
    setup: Setup, fitter: Fitter, predicted: Mapping[str, Predictions], detector: Detector
) -> RunRecord:
    corpus, final, folds, log = fitter.corpus, fitter.final, fitter.folds, fitter.log
    task, evaluation = corpus.task, evaluation_of(corpus.task)
    with log.timing("evaluate"):
        results = {
            split: assess_on(corpus.benchmark, task, GoldRows.of(rows), predictions)
            for split, predictions in predicted.items()
            if is_labelled(rows := corpus.rows_of(split))
        }
        for split, rows in final.scored_splits().items():
            texts, truth = column(rows, "text"), numbers(rows, "label")
            results[split].metrics |= evaluation.stress_scores(texts, truth, detector.predict_proba)
        by_fold = [fitter.assess_fold(fold, predicted["cv"][fold.scored]) for fold in folds]
        identity = [
            to_builtins(setup.dataset),
            list(final.splits),
            [fold.digest() for fold in folds],
        ]
        of_data = cached_json("baselines", identity, lambda: _of_data_alone(corpus, final, folds))
    baselines, shared, scope, outside = of_data
    confusion = {s: one.confusion for s, one in results.items() if one.confusion is not None}
    return RunRecord(
        **asdict(setup),
        metrics={split: one.metrics for split, one in results.items()},
        intervals={split: one.intervals for split, one in results.items()},
        undefined={split: one.undefined for split, one in results.items()},
        thresholds={split: one.thresholds for split, one in results.items()},
        per_class={split: per_class(task, matrix) for split, matrix in confusion.items()},
        confusion={split: matrix.tolist() for split, matrix in confusion.items()},
        slices={split: one.slices for split, one in results.items()},
        baselines=baselines,
        overlap=shared,
        outside_scope=outside,
        folds=[result.metrics for result in by_fold],
        fold_details=[
            FoldDetails(fold.name, len(fold.train), len(fold.scored), result.undefined)
            for fold, result in zip(folds, by_fold, strict=True)
        ],
        scope=Scope(**scope),
        notes=list(dict.fromkeys([*data_notes(final, shared), *log.notes])),
        counts=log.earlier_counts | log.tallies.counts(),
        fitted=log.fitted,
        curves=log.curves,
        seconds=log.seconds | {"total": sum(log.seconds.values())},
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        checksums={},
        hardware=describe_hardware(fitter.template.uses_gpu()),
        parameters=count_parameters(fitter.workspace.draft / "detector"),
    )


def _of_data_alone(corpus: Corpus, final: Corpus, folds: Sequence[Fold]) -> list[Any]:
    """What is the same for every detector: baselines, overlap, scope, and the rows outside it."""
    texts, labels = column(final.train, "text"), numbers(final.train, "label")
    scope = Scope.learn(list(compress(texts, corpus.task.by_humans(labels))) or texts)
    del texts
    held_out = final.held_out().items()
    outside = {split: scope.count_outside(column(rows, "text")) for split, rows in held_out}
    baselines_of = evaluation_of(corpus.task).baselines
    if final is corpus:
        baselines = baselines_of(corpus, folds)
    else:  # A baseline learns from the same rows as the detector that it stands beside.
        train_alone = replace(corpus, splits={"train": corpus.train})
        baselines = baselines_of(train_alone, folds) | baselines_of(final, [])
    return [baselines, overlap(final), vars(scope), outside]
