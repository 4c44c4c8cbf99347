"""One experiment: load, cross-validate, refit, predict, record. Start reading here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from tasklab.context import using
from tasklab.data.corpus import Corpus
from tasklab.data.rows import numbers
from tasklab.detectors.ensemble import Vote
from tasklab.errors import disk_errors
from tasklab.evaluation.folds import check_folds
from tasklab.evaluation.gold import Predictions
from tasklab.evaluation.tasks import evaluation_of
from tasklab.experiment.fitting import Fitter, Pruner, RunLog
from tasklab.experiment.identity import describe_run
from tasklab.experiment.measuring import measure
from tasklab.experiment.plan import Plan
from tasklab.experiment.tracking import Tracker
from tasklab.experiment.workspace import Workspace, show
from tasklab.record.run import Run
from tasklab.record.schema import Setup
from tasklab.record.writing import write_record
from tasklab.reports.summary import run_page, setup_text
from tasklab.util.console import say
from tasklab.util.files import write_text
from tasklab.util.seeds import generators_restored


@disk_errors()
@generators_restored()
def run_experiment(
    plan: Plan, owner: str | None = None, should_prune: Pruner = lambda _: False
) -> Run:
    """A sweep names the job that is the `owner`, and may stop it between two folds."""
    with _loaded(plan, owner) as (setup, fitter), fitter.workspace.claimed(plan.force) as attempt:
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

            record = measure(setup, fitter, predicted, saved)
            page = run_page(record, corpus, predicted, plan.config["quote_texts"])
            write_text(workspace.draft / "report.html", page)
            write_record(workspace.draft, record, plan.config, corpus, fitter.folds, predicted)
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
    with _loaded(plan, owner) as (_, fitter):
        with fitter.workspace.claimed(plan.force) as attempt:
            if attempt is None:
                return
        if stage == "refit":
            fitter.refit()
        else:
            fitter.score_fold(int(stage.removeprefix("fold")))


@contextmanager
def _loaded(plan: Plan, owner: str | None) -> Iterator[tuple[Setup, Fitter]]:
    log = RunLog()
    if not plan.is_built_in():
        import_module("torch")  # So that it is seeded, even if the user's code imports it late.
    with using(**plan.context(), note=log.notes.append, tally=log.tallies.add):
        with log.timing("load"):
            corpus = plan.load_corpus()
            plan.detector.check(corpus.task)
            evaluation_of(corpus.task).check_training(numbers(corpus.train, "label"))
            corpus.require_independent_rows()
            folds = plan.cv.split(corpus.train, corpus.task)
            check_folds(folds, corpus.train)
            setup = describe_run(plan, corpus)
        say(setup_text(setup))
        workspace = Workspace(plan.results_dir, setup.name, owner)
        tracker = Tracker(plan.tracking, plan.results_dir)
        yield setup, Fitter(plan.detector, corpus, folds, workspace, tracker, log)


def _unnamed(member: Plan) -> Plan:
    """A member's name is then only for a new record, and never renames one that exists."""
    return replace(member, config=member.config | {"name": None})


def _show(folder: Path, plan: Plan, corpus: Corpus, *, was_done: bool = False) -> Run:
    context = {"cache_dir": plan.cache_dir.absolute(), "trainer": plan.trainer}
    run = Run(folder, plan.detector.trust(), context)
    run.corpus = corpus
    return show(run, was_done=was_done, name=plan.config["name"])
