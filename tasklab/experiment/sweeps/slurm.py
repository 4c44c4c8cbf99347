"""Sending a sweep's jobs to Slurm through submitit, and waiting for all of them."""

import getpass
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

from hydra_plugins.tasklab_slurm import PatientSlurmLauncher
from tasklab.errors import UserError, first_line, require
from tasklab.experiment.hydra_internals import register, state_for_job, unscored_job
from tasklab.experiment.sweeps.outcomes import Outcome
from tasklab.util.console import say

_MAX_POLL_SECONDS = 30
# How long a shared file system may take to show a finished job's result.
_RESULT_DELAY_SECONDS = 15


def register_launcher() -> None:
    """Hydra finds the plugin in a wheel by itself, but not in an editable install."""
    register(PatientSlurmLauncher)


def submit_and_wait(
    launcher: Any, job_overrides: Sequence[Sequence[str]], first_number: int
) -> list[Any]:
    folder = Path(launcher.config.hydra.sweep.dir)
    numbered = dict(enumerate(map(list, job_overrides), first_number))
    for number, overrides in numbered.items():
        Outcome(overrides, error="it never started").write(folder / str(number))
    jobs = dict(zip(numbered, _submit(launcher, numbered), strict=True))
    say(f"Submitted {len(jobs)} jobs. They go on if you stop waiting.")
    for number, job in jobs.items():
        say(f"  job {number} is Slurm job {job.job_id}, log: {job.paths.stdout}")

    returns = {}
    started = time.monotonic()
    last_seen = dict.fromkeys(jobs, started)
    while waiting := [number for number in jobs if number not in returns]:
        time.sleep(min(_MAX_POLL_SECONDS, 1 + (time.monotonic() - started) / 60))
        queued, now = _queued_jobs(), time.monotonic()
        for number in waiting:
            job = jobs[number]
            if queued is None or job.job_id in queued:
                last_seen[number] = now
            elif (
                job.paths.result_pickle.exists() or now - last_seen[number] > _RESULT_DELAY_SECONDS
            ):
                returns[number] = _collect(job, numbered[number], folder / str(number))
                say(f"  job {number} has ended ({len(returns)} of {len(jobs)})")
    return [returns[number] for number in jobs]


def _submit(launcher: Any, numbered: dict[int, list[str]]) -> list[Any]:
    import submitit
    from submitit.core.utils import FailedJobError

    require(
        shutil.which("sbatch"),
        "hydra/launcher=slurm needs Slurm's `sbatch`, which is not on PATH. Submit from a login "
        "node, or use hydra/launcher=joblib on one machine.",
    )
    params = dict(launcher.params)
    executor = submitit.AutoExecutor(
        params.pop("submitit_folder"),
        cluster="slurm",
        slurm_max_num_timeout=params.pop("max_num_timeout"),
    )
    shared = {field.name for field in fields(BaseQueueConf)}
    executor.update_parameters(
        **{key if key in shared else f"slurm_{key}": value for key, value in params.items()}
    )
    calls = [
        (overrides, "hydra.sweep.dir", number, f"job_id_for_{number}", state_for_job())
        for number, overrides in numbered.items()
    ]
    try:
        return list(executor.map_array(launcher, *zip(*calls, strict=True)))
    except FailedJobError as error:
        raise UserError(
            f"Slurm refused the jobs ({first_line(error)}). Check hydra.launcher.partition, "
            "account, qos, mem_gb and gpus_per_node (null asks for no GPU)."
        ) from error


def _queued_jobs() -> set[str] | None:
    """None if Slurm did not answer. submitit asks `sacct`, which not every cluster has."""
    command = ["squeue", "--all", "--noheader", "--array", "--format=%i", "-u", getpass.getuser()]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return set(answer.stdout.split()) if answer.returncode == 0 else None


def _collect(job: Any, overrides: list[str], job_folder: Path) -> Any:
    from submitit.core.utils import UncompletedJobError

    reason = "it was cancelled, killed or out of memory"
    if job.paths.result_pickle.exists():
        try:
            returned = job.results()[0]
        except UncompletedJobError:
            reason = "it crashed, or used up its requeues"
        else:
            return returned
    Outcome(overrides, error=f"{reason}; see {job.paths.stdout}").write(job_folder)
    return unscored_job(overrides)
