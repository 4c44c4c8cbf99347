"""What Hydra calls for each configuration, here or on another node."""

import math
import traceback
from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig

from tasklab.errors import UserError, first_line, require
from tasklab.experiment.configs import command_line, config_dir_of
from tasklab.experiment.hydra_internals import current_job, job_overrides
from tasklab.experiment.sweeps.outcomes import Outcome, Pruned, PruningThresholds
from tasklab.util.console import error_message, say


def run_job(config: DictConfig) -> float:
    """The CV objective, for a sweeper that is not ours to maximise."""
    # Imported here, because `--cfg job` needs none of it.
    from tasklab.experiment.start import run_config

    hydra = current_job()
    if hydra.mode != RunMode.MULTIRUN or "tasklab" not in hydra.sweeper._target_:
        launcher = hydra.runtime.choices["hydra/launcher"]
        try:
            require(
                launcher == "basic" or hydra.mode == RunMode.MULTIRUN,
                f"hydra/launcher={launcher} works only with -m. Add -m.",
            )
            run = run_config(config, *_origin())
        except UserError as error:
            # Hydra would put a line of its own above any other exception.
            raise SystemExit(error_message(error)) from error
        return run.record.objective("cv") if "cv" in run.metrics else math.nan

    folder = Path(hydra.runtime.output_dir)
    outcome = Outcome(job_overrides(), error="it was stopped before it finished")
    outcome.write(folder)
    config.wandb.group = config.wandb.group or f"sweep-{folder.parent.name}"
    say(f"\nJob {hydra.job.num}: {outcome.words()}")
    try:
        run = run_config(
            config, *_origin(), str(folder), PruningThresholds.read(folder).should_prune
        )
    except Pruned as pruned:
        say("Pruned: these folds are worse than those of most earlier trials.")
        outcome.error, outcome.folds = None, pruned.folds
    except Exception as error:
        is_bug = not isinstance(error, UserError)
        say(traceback.format_exc() if is_bug else error_message(error))
        outcome.error = f"{type(error).__name__}: {first_line(error)}" if is_bug else str(error)
    else:
        scores = run.metrics.get("cv", {}), run.record.folds
        outcome = Outcome(outcome.overrides, None, str(run.path), *scores)
    outcome.write(folder)
    return math.nan


def run_stage_job(stage: str, config: DictConfig) -> None:
    """One fold, or the refit. If it fails, the job's last step tries again and reports."""
    from tasklab.experiment.plan import make_plan
    from tasklab.experiment.run import run_stage

    folder, command = _origin()
    try:
        plan = make_plan(config, config_dir=folder, command=command)
        run_stage(plan, stage, current_job().runtime.output_dir)
    except Exception as error:
        say(error_message(error) if isinstance(error, UserError) else traceback.format_exc())


def _origin() -> tuple[Path | None, str]:
    """The user's folder of configs, and the command line of this job alone."""
    folder = config_dir_of(current_job())
    return folder, command_line(job_overrides(), folder)
