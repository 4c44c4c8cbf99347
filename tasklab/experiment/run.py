"""One experiment: load, cross-validate, refit, predict, record. Start reading here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from tasklab.context import using
from tasklab.data.corpus import Corpus
from tasklab.data.rows import column, numbers
from tasklab.detectors.ensemble import Vote
from tasklab.errors import disk_errors
from tasklab.evaluation.folds import Fold, check_folds
from tasklab.evaluation.gold import Predictions
from tasklab.evaluation.tasks import evaluation_of
from tasklab.experiment.fitting import Fitter, Journal, Pruner, combine_runs
from tasklab.experiment.identity import describe_run
from tasklab.experiment.measuring import measure
from tasklab.experiment.plan import Plan
from tasklab.experiment.tracking import Tracker
from tasklab.experiment.workspace import Workspace, show
from tasklab.record.run import Run
from tasklab.record.schema import Setup
from tasklab.record.writing import write_record
from tasklab.reports import summary
from tasklab.reports.summary import run_page
from tasklab.util.console import say
from tasklab.util.files import write_text
from tasklab.util.seeds import generators_restored


@disk_errors()
@generators_restored()
def run_experiment(
    plan: Plan, owner: str | None = None, is_hopeless: Pruner = lambda _: False
) -> Run:
    """A sweep names the job that is the `owner`, and may stop it between two folds."""
    with _loaded(plan) as (journal, corpus, folds, setup):
        workspace = Workspace(plan.results_dir, setup.name, owner)
        tracker = Tracker(plan.tracking, plan.results_dir)
        with workspace.claimed(afresh=plan.force) as attempt:
            if attempt is None:
                run = _show(workspace.record, plan, corpus, was_done=True)
                tracker.report_to_agent(run.record)
                return run
            if plan.config["name"] is None:
                setup.title = workspace.earlier_title() or setup.title
            with tracker.started(setup, attempt):
                draft = workspace.draft
                predicted: dict[str, Any] = {}
                if isinstance(plan.detector, Vote):
                    # It fits nothing of its own, so its members are ordinary runs.
                    members = [run_experiment(_unnamed(member), owner) for member in plan.members]
                    workspace.clear_draft()
                    texts = column(corpus.train, "text")
                    saved, by_split = combine_runs(plan.detector, members, draft, journal, texts)
                else:
                    fitter = Fitter(plan.detector, corpus, workspace, tracker, journal)
                    if folds:
                        predicted["cv"] = fitter.cross_validate(folds, is_hopeless)
                    saved, by_split = fitter.refit()
                for split, probabilities in by_split.items():
                    predicted[split] = Predictions.of(corpus.task, probabilities)

                record = measure(setup, corpus, folds, predicted, saved, journal)
                page = run_page(record, corpus, predicted, plan.config["quote_texts"])
                write_text(draft / "report.html", page)
                write_record(draft, record, plan.config, corpus, folds, predicted)
                workspace.publish()
                tracker.log_record(record)
    return _show(workspace.record, plan, corpus)


@disk_errors()
def run_stage(plan: Plan, stage: str, owner: str) -> None:
    """Do `foldN` or `refit` ahead of `run_experiment`, which then finds it done."""
    if isinstance(plan.detector, Vote):
        for member in plan.members:
            run_stage(member, stage, owner)
        return
    with _loaded(plan) as (journal, corpus, folds, setup):
        workspace = Workspace(plan.results_dir, setup.name, owner)
        with workspace.claimed(afresh=plan.force) as attempt:
            if attempt is None:
                return
        idle = Tracker(plan.tracking, plan.results_dir)
        fitter = Fitter(plan.detector, corpus, workspace, idle, journal)
        if stage == "refit":
            fitter.refit()
        else:
            fitter.score_fold(stage, folds[int(stage.removeprefix("fold")) - 1])


@contextmanager
def _loaded(plan: Plan) -> Iterator[tuple[Journal, Corpus, list[Fold], Setup]]:
    journal = Journal()
    if not plan.is_built_in():
        import_module("torch")  # So that it is seeded, even if the user's code imports it late.
    with using(**plan.context(), note=journal.note, tally=journal.tallies.add):
        with journal.timing("load"):
            corpus = plan.load_corpus()
            plan.detector.check(corpus.task)
            evaluation_of(corpus.task).check_training(numbers(corpus.train, "label"))
            corpus.require_independent_rows()
            folds = plan.cv.split(corpus.train, corpus.task)
            check_folds(folds, corpus.train)
            setup = describe_run(plan, corpus)
        say(summary.setup_text(setup))
        yield journal, corpus, folds, setup


def _unnamed(member: Plan) -> Plan:
    """A member's name is then only for a new record, and never renames one that exists."""
    return replace(member, config=member.config | {"name": None})


def _show(folder: Path, plan: Plan, corpus: Corpus, *, was_done: bool = False) -> Run:
    context = {"cache_dir": plan.cache_dir.absolute(), "trainer": plan.trainer}
    run = Run(folder, plan.detector.trust(), context)
    run.corpus = corpus
    return show(run, was_done=was_done, name=plan.config["name"])
