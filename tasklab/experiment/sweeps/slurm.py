"""Waiting for all of a sweep's Slurm jobs, however each of them ends."""

import getpass
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tasklab.experiment.hydra_internals import unscored_job
from tasklab.experiment.sweeps.outcomes import Outcome
from tasklab.experiment.sweeps.submitting import submit
from tasklab.util.console import say

_MAX_POLL_SECONDS = 30
# How long a shared file system may take to show a finished job's result.
_RESULT_DELAY_SECONDS = 15


def submit_and_wait(
    launcher: Any, job_overrides: Sequence[Sequence[str]], first_number: int
) -> list[Any]:
    folder = Path(launcher.config.hydra.sweep.dir)
    numbered = dict(enumerate(map(list, job_overrides), first_number))
    for number, overrides in numbered.items():
        Outcome(overrides, error="it never started").write(folder / str(number))
    jobs = submit(launcher, numbered)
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
