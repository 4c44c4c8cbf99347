"""What Hydra calls for each configuration, here or on another node."""

import math
import traceback
from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig

from tasklab.errors import UserError, first_line, require
from tasklab.experiment.hydra_internals import current_job
from tasklab.experiment.sweeps.outcomes import Outcome
from tasklab.record.run import Run
from tasklab.util.console import error_message, say


def run_job(config: DictConfig) -> float:
    """The CV objective, for a search to maximise. NaN marks a failed trial."""
    hydra = current_job()
    if hydra.mode != RunMode.MULTIRUN:
        launcher = hydra.runtime.choices["hydra/launcher"]
        try:
            require(launcher == "basic", f"hydra/launcher={launcher} works only with -m. Add -m.")
            return _objective(_run(config))
        except UserError as error:
            # Hydra would put a line of its own above any other exception.
            raise SystemExit(error_message(error)) from error

    folder = Path(hydra.runtime.output_dir)
    outcome = Outcome(list(hydra.overrides.task), error="it was stopped before it finished")
    outcome.write(folder)
    config.wandb.group = config.wandb.group or f"sweep-{folder.parent.name}"
    say(f"\nJob {hydra.job.num}: {outcome.command()}")
    try:
        run = _run(config)
    except Exception as error:
        is_bug = not isinstance(error, UserError)
        say(traceback.format_exc() if is_bug else error_message(error))
        outcome.error = f"{type(error).__name__}: {first_line(error)}" if is_bug else str(error)
        outcome.write(folder)
        return math.nan
    outcome.error, outcome.run = None, str(run.path)
    if "cv" in run.metrics:
        main = run.record.dataset.evaluation().headline
        outcome.objective = _objective(run)
        outcome.score = f"{main.objective_title}, {main.show(run.metrics['cv'][main.objective])}"
    outcome.write(folder)
    return _objective(run)


def _run(config: DictConfig) -> Run:
    # Imported here, because the process that only submits jobs needs none of it.
    from tasklab.experiment.plan import make_plan
    from tasklab.experiment.run import run_experiment

    sources = current_job().runtime.config_sources
    folder = next(
        (Path(source.path) for source in sources if source.provider == "command-line"), None
    )
    return run_experiment(make_plan(config, config_dir=folder))


def _objective(run: Run) -> float:
    return run.record.objective("cv") if "cv" in run.metrics else math.nan
