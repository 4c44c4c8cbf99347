"""Sending a sweep's jobs to Slurm, each with the resources that it needs, and waiting for all."""

import copy
import getpass
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit.core.utils import FailedJobError, UncompletedJobError

from tasklab.context import using
from tasklab.errors import UserError, first_line, require
from tasklab.evaluation.folds import NoFolds, Stratified
from tasklab.experiment.hydra_internals import state_for_job, unscored_job
from tasklab.experiment.sweeps.job import Preview, run_stage_job
from tasklab.experiment.sweeps.outcomes import Outcome
from tasklab.util.console import say

_GPU_KEYS = ("gpus_per_node", "gpus_per_task", "cpus_per_gpu", "mem_per_gpu")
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
    jobs = _submit(launcher, numbered)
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
    reason = "it was cancelled, killed or out of memory"
    if job.paths.result_pickle.exists():
        try:
            return job.results()[0]
        except UncompletedJobError:
            reason = "it crashed, or used up its requeues"
    Outcome(overrides, error=f"{reason}; see {job.paths.stdout}").write(job_folder)
    return unscored_job(overrides)


def _submit(launcher: Any, numbered: dict[int, list[str]]) -> dict[int, Any]:
    """For each configuration, the Slurm job that writes its record."""
    require(
        shutil.which("sbatch"),
        "hydra/launcher=slurm needs Slurm's `sbatch`, which is not on PATH. Submit from a login "
        "node, or use hydra/launcher=joblib on one machine.",
    )

    def submit(executor: Any, number: int, stage: str = "") -> Any:
        task, name = copy.copy(launcher), f"job_id_for_{number}"
        if stage:
            task.task_function = partial(run_stage_job, stage)
        overrides = numbered[number]
        return executor.submit(task, overrides, "hydra.sweep.dir", number, name, state_for_job())

    # An array's tasks all get the same resources, so those that use a GPU have their own.
    arrays: dict[bool, dict[int, list[str]]] = defaultdict(dict)
    preview = Preview(launcher)
    for number, overrides in numbered.items():
        uses_gpu, stages = _needs(preview, overrides, launcher.params["split_folds"])
        arrays[uses_gpu][number] = stages
    last: dict[int, Any] = {}
    queued: list[Any] = []
    try:
        for uses_gpu, array in sorted(arrays.items(), reverse=True):
            executor = _executor(launcher, uses_gpu)
            with executor.batch():
                tasks = {n: [submit(executor, n, s) for s in array[n] or [""]] for n in array}
            queued += chain(*tasks.values())
            for number, own in tasks.items():
                last[number] = own[0]
                if array[number]:
                    ids = [task.job_id for task in own]
                    span = f"{ids[0]} to {ids[-1]}"
                    say(f"The folds and the refit of job {number} are Slurm jobs {span}.")
                    executor.update_parameters(slurm_dependency=f"afterany:{':'.join(ids)}")
                    last[number] = submit(executor, number)
                    queued.append(last[number])
    except FailedJobError as error:
        if queued:
            subprocess.run(["scancel", *(job.job_id for job in queued)], check=False)
            say(f"Cancelled Slurm jobs {', '.join(job.job_id for job in queued)}.")
        raise UserError(
            f"Slurm refused the jobs ({first_line(error)}). Check hydra.launcher.partition, "
            "account, qos, mem_gb and gpus_per_node (null asks for no GPU). A configuration that "
            "uses no GPU asks for none, unless you set gres."
        ) from error
    return dict(sorted(last.items()))


def _needs(preview: Preview, overrides: list[str], split_folds: bool) -> tuple[bool, list[str]]:
    """Whether a job uses a GPU, and the stages that get a Slurm job of their own."""
    try:
        plan = preview.plan(overrides)
        count = getattr(plan.cv, "folds", 0)
        # The data is read only where the folds or the recipe follow from it.
        if split_folds and (plan.members or type(plan.cv) not in (Stratified, NoFolds)):
            corpus = preview.corpus(plan)
            plan = plan.for_task(corpus.task)
            with using(**plan.context()):
                count = len(plan.cv.split(corpus.train, corpus.task))
        stages = plan.stages(count)
        return plan.uses_gpu(), stages if split_folds and stages[1:] else []
    except Exception as error:
        # A wrong value fails on the node too, which reports it. A missing module may be there.
        is_wrong = isinstance(error, UserError) and error.__cause__ is None
        return not is_wrong, []


def _executor(launcher: Any, uses_gpu: bool) -> Any:
    params = {k: v for k, v in launcher.params.items() if uses_gpu or k not in _GPU_KEYS}
    del params["split_folds"]
    executor = submitit.AutoExecutor(
        params.pop("submitit_folder"),
        cluster="slurm",
        slurm_max_num_timeout=params.pop("max_num_timeout"),
    )
    shared = {field.name for field in fields(BaseQueueConf)}
    executor.update_parameters(
        **{key if key in shared else f"slurm_{key}": value for key, value in params.items()}
    )
    return executor
