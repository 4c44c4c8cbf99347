"""One experiment: load, cross-validate, refit, predict, record."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tasklab import components
from tasklab.context import using
from tasklab.data.corpus import Corpus
from tasklab.detectors.ensemble import Vote
from tasklab.detectors.loading import load_detector
from tasklab.errors import require
from tasklab.evaluation.baselines import baselines, data_notes, overlap
from tasklab.evaluation.boundary import FLAT_MAE, flat_mae
from tasklab.fitting import Fitter, Journal, poll
from tasklab.plan import Plan
from tasklab.runs import identity, summary
from tasklab.runs.record import FORMAT, Run
from tasklab.runs.tracking import Tracker
from tasklab.runs.workspace import Workspace
from tasklab.runs.writing import measure, write_record
from tasklab.support.code import module_digest, package_digest
from tasklab.support.console import printable, say

# The code that decides a result besides the components'. Editing it makes every run a new one.
_PROTOCOL_MODULES = (
    "tasklab.detectors.loading",
    "tasklab.evaluation.assessment",
    "tasklab.evaluation.baselines",
)


def run_experiment(plan: Plan) -> Run:
    journal = Journal()
    with using(**plan.context(), note=journal.note, tally=journal.tallies.add):
        with journal.timing("load"):
            corpus = plan.load_corpus()
            plan.detector.check(corpus.task)
            _require_two_classes(corpus)
            folds = plan.cv.split(corpus.train, corpus.task)
            result = _describe(plan, corpus)
        say(summary.setup_text(result))
        workspace = Workspace(plan.results_dir, result["name"])
        with workspace.claimed():
            if workspace.is_finished and not plan.force:
                say("Already done: showing the stored result. Add force=true to run it again.")
                return _show(workspace.record, plan)
            # A vote fits nothing of its own, so its members are ordinary runs, which may be done.
            is_vote = isinstance(plan.detector, Vote)
            voters = [run_experiment(member) for member in plan.members if is_vote]
            tracker = Tracker(plan.tracking, plan.results_dir)
            config = identity.flat_settings(result) | {"dataset": corpus.name}
            with tracker.started(result["name"], workspace.attempt_id(), config):
                draft = workspace.draft()
                if isinstance(plan.detector, Vote):
                    predicted = poll(plan.detector, voters, corpus.task, draft, journal)
                else:
                    fitter = Fitter(plan.detector, corpus, workspace, tracker, journal)
                    predicted = {"cv": fitter.cross_validate(folds)} if folds else {}
                    predicted |= fitter.refit_and_predict(draft / "detector")
                with journal.timing("evaluate"):
                    shared = overlap(corpus)
                    result |= measure(corpus, folds, predicted)
                    if corpus.task.is_boundary:
                        saved = load_detector(draft / "detector", _own_classes(plan))
                        for split in result["metrics"].keys() - {"cv"}:
                            flat = flat_mae(corpus.splits[split], saved.predict)
                            result["metrics"][split][FLAT_MAE] = flat
                    result |= {"baselines": baselines(corpus, folds), "overlap": shared}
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
    return _show(workspace.record, plan)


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
    protocol = {
        "cv": {"name": plan.cv.name, "settings": components.settings_of(plan.cv)},
        "seed": plan.seed,
        "split_seed": plan.split_seed,
        "trainer": identity.deciding_trainer_keys(plan.trainer),
        "code": package_digest(*_PROTOCOL_MODULES, type(plan.cv).__module__)
        + module_digest(Fitter.__module__),
    }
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


def _own_classes(plan: Plan) -> list[type]:
    return [type(part) for part in plan.detector.parts()]


def _show(record: Path, plan: Plan) -> Run:
    run = Run(record, trust=_own_classes(plan))
    print(f"{summary.scores_text(run.result)}\nRun: {printable(record)}", flush=True)
    return run
