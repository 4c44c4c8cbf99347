"""One experiment: load, cross-validate, refit, predict, record."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from typing import Any

from tasklab.context import using
from tasklab.data.corpus import Corpus
from tasklab.data.rows import column, numbers
from tasklab.data.task import HUMAN
from tasklab.detectors import components
from tasklab.detectors.base import current_code
from tasklab.detectors.ensemble import Vote
from tasklab.detectors.loading import check_files, seal
from tasklab.detectors.scope import Scope
from tasklab.errors import disk_errors, require
from tasklab.evaluation.baselines import baselines, data_notes, overlap
from tasklab.evaluation.boundary import FLAT_MAE, flat_mae
from tasklab.evaluation.folds import Fold, check_folds
from tasklab.experiment.fitting import Fitter, Journal, poll
from tasklab.experiment.plan import Plan
from tasklab.experiment.recording import measure, write_record
from tasklab.experiment.tracking import Tracker
from tasklab.experiment.workspace import Workspace
from tasklab.record import identity
from tasklab.record.run import FORMAT, Run
from tasklab.reports import summary
from tasklab.util.console import printable, say
from tasklab.util.seeds import generators_kept


def run_experiment(plan: Plan) -> Run:
    journal = Journal()
    with (
        disk_errors(),
        generators_kept(),
        using(**plan.context(), note=journal.note, tally=journal.tallies.add),
    ):
        with journal.timing("load"):
            corpus = plan.load_corpus()
            plan.detector.check(corpus.task)
            _require_two_classes(corpus)
            corpus.require_independent_rows()
            folds = plan.cv.split(corpus.train, corpus.task)
            check_folds(folds, corpus.train)
            result = _describe(plan, corpus)
        say(summary.setup_text(result))
        workspace = Workspace(plan.results_dir, result["name"])
        # Before the lock, which read-only results do not allow, and again after waiting for it.
        if workspace.is_finished and not plan.force:
            return _show_stored(workspace.record, plan)
        with workspace.claimed():
            if workspace.is_finished and not plan.force:
                return _show_stored(workspace.record, plan)
            _carry_out(plan, corpus, folds, result, workspace, journal)
    return _show(_open(workspace.record, plan), workspace.record)


def _carry_out(
    plan: Plan,
    corpus: Corpus,
    folds: list[Fold],
    result: dict[str, Any],
    workspace: Workspace,
    journal: Journal,
) -> None:
    # A vote fits nothing of its own, so its members are ordinary runs, which may be done.
    voters = [run_experiment(member) for member in plan.members if isinstance(plan.detector, Vote)]
    tracker = Tracker(plan.tracking, plan.results_dir)
    config = identity.flat_settings(result) | {"dataset": corpus.name}
    with tracker.started(result["name"], workspace.begin(afresh=plan.force), config):
        draft = workspace.draft()
        if isinstance(plan.detector, Vote):
            detector, predicted = poll(plan.detector, voters, corpus.task, draft, journal)
        else:
            fitter = Fitter(plan.detector, corpus, workspace, tracker, journal)
            predicted = {"cv": fitter.cross_validate(folds)} if folds else {}
            detector, held_out = fitter.refit_and_predict(draft / "detector")
            predicted |= held_out
        with journal.timing("evaluate"):
            scope = Scope.learn(_human_texts(corpus))
            saved = seal(draft / "detector", detector, scope, column(corpus.train, "text"))
            shared = overlap(corpus)
            result |= measure(corpus, folds, predicted)
            if corpus.task.is_boundary:
                for split in result["metrics"].keys() - {"cv"}:
                    flat = flat_mae(corpus.splits[split], saved.predict)
                    result["metrics"][split][FLAT_MAE] = flat
            result |= {"baselines": baselines(corpus, folds), "overlap": shared}
            result |= {"scope": asdict(scope), "outside_scope": _outside(scope, corpus)}
        result |= {
            "notes": list(dict.fromkeys([*data_notes(corpus, shared), *journal.notes])),
            "counts": journal.counts(),
            "fitted": journal.fitted,
            "curves": journal.curves,
            "seconds": journal.seconds | {"total": sum(journal.seconds.values())},
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        write_record(draft, result, plan.config, corpus, folds, predicted)
        workspace.publish(draft)
        tracker.log_result(result)


def _human_texts(corpus: Corpus) -> list[str]:
    """Every text of subtask C begins with a person's words."""
    texts = column(corpus.train, "text")
    if corpus.task.is_boundary:
        return texts
    return list(compress(texts, numbers(corpus.train, "label") == HUMAN)) or texts


def _outside(scope: Scope, corpus: Corpus) -> dict[str, dict[str, int]]:
    return {
        split: dict(Counter(filter(None, map(scope.abstention, column(rows, "text")))))
        for split, rows in corpus.splits.items()
        if split != "train"
    }


def _require_two_classes(corpus: Corpus) -> None:
    if corpus.task.is_boundary:
        return
    present = [name for name, count in (corpus.class_counts("train") or {}).items() if count]
    require(
        len(present) > 1,
        f"Every training row is {present[0]!r}, and a detector needs two classes to learn from. "
        "Files are often ordered by label: sample with dataset.limit, not from the top.",
    )


def _describe(plan: Plan, corpus: Corpus) -> dict[str, Any]:
    """The part of the result that is known before training."""
    dataset, detector = corpus.describe(), plan.detector.describe()
    protocol: dict[str, Any] = {
        "cv": {"name": plan.cv.name, "settings": components.settings_of(plan.cv)},
        "seed": plan.seed,
        "split_seed": plan.split_seed,
        "trainer": components.deciding_trainer_keys(plan.detector.parts()),
        "code": current_code(),
    }
    if type(plan.cv).__module__ != Fold.__module__:
        protocol["cv"]["code"] = components.code_of(plan.cv)
    method, hashed = identity.method_name(detector), identity.run_hash(dataset, detector, protocol)
    return {
        "format": FORMAT,
        "name": identity.folder_name(corpus.name, method, hashed),
        "hash": hashed,
        "method": method,
        "dataset": dataset,
        "detector": detector,
        "protocol": protocol,
        **identity.environment(),
    }


def _open(record: Path, plan: Plan) -> Run:
    trust = [type(part) for part in plan.detector.parts()]
    return Run(record, trust, {"cache_dir": plan.cache_dir.absolute(), "trainer": plan.trainer})


def _show_stored(record: Path, plan: Plan) -> Run:
    run = _open(record, plan)
    run.check_rows()
    check_files(record / "detector")
    say("Already done: showing the stored result. Add force=true to run it again.")
    return _show(run, record)


def _show(run: Run, record: Path) -> Run:
    print(f"{summary.scores_text(run.result)}\nRun: {printable(record)}", flush=True)
    return run
