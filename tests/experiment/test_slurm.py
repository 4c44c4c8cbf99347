"""Sweeps through a real one-node Slurm on loopback."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import OWN_PARTS, ROOT, make_mixed_rows, records, wait_until, write_jsonl
from tiny_models import small

import tasklab
from tasklab.experiment.sweeps import slurm

LAUNCHER = [
    "hydra/launcher=slurm",
    "hydra.launcher.gpus_per_node=null",
    "hydra.launcher.cpus_per_task=1",
    "hydra.launcher.mem_gb=1",
    "hydra.launcher.partition=local",
]


@pytest.fixture(scope="module")
def cluster():
    absent = [p for p in ("slurmctld", "slurmd", "sbatch", "munged") if not shutil.which(p)]
    if absent or os.geteuid() != 0:
        reason = f"Slurm is not installed (no {absent[0]})" if absent else "Slurm needs root"
        (pytest.fail if os.environ.get("TASKLAB_TEST_SLURM") else pytest.skip)(reason)
    # Not pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="slurm") as folder:
        script = subprocess.Popen(["bash", ROOT / "scripts/local_slurm.sh", folder])
        try:
            wait_until(lambda: Path(folder, "ready").exists() or script.poll() is not None)
            assert script.poll() is None, [log.read_text() for log in Path(folder).glob("*.log")]
            yield Path(folder, "slurm.conf")
        finally:
            script.terminate()
            script.wait(60)


@pytest.fixture(autouse=True)
def use_cluster(cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(cluster))
    monkeypatch.setattr(slurm, "_RESULT_DELAY_SECONDS", 0)  # The file system is local.


def call(*command):
    return subprocess.check_output(command, text=True)


@contextmanager
def meanwhile(work):
    with ThreadPoolExecutor() as pool:
        future = pool.submit(work)
        yield
        future.result()


def job_held_at(gate):
    reached = gate.with_suffix(".reached")
    return wait_until(lambda: reached.exists() and reached.read_text())


def logs():
    return "".join(log.read_text() for log in Path("results/sweeps").glob("*/slurm/*.out"))


def test_a_cancelled_job_is_reported_and_then_resumed(files, cli, capsys):
    setup = "hydra.launcher.setup=['touch set-up']"
    local = ["-m", *files[:2], *OWN_PARTS, "shares.words=5,9", "cv.folds=3"]
    sweep = [*local, *LAUNCHER, setup]
    (gate := Path("hold-fold3-5")).touch()
    with meanwhile(lambda: call("scancel", "--full", "--signal=KILL", job_held_at(gate))):
        error = cli(*sweep, fails=True)
    assert "1 of 2 jobs finished" in capsys.readouterr().out
    assert "shares.words=5" in error.partition("jobs failed")[2]
    assert len(records()) == 1
    assert Path("set-up").exists()

    gate.unlink()
    cli(*sweep)
    assert (logs().count("done earlier"), logs().count("Already done")) == (2, 1)
    cli(*local, "results_dir=local")
    for here, there in zip(records("local"), records(), strict=True):
        assert here.name == there.name
        scores = [
            [r["score"] for r in tasklab.load_run(p).predictions("cv")] for p in (here, there)
        ]
        assert scores[0] == pytest.approx(scores[1])


def test_folds_run_as_jobs_and_a_requeued_one_changes_nothing(files, cli):
    (gate := Path("hold-fold2-40")).touch()
    experiment = [*files, *OWN_PARTS[:-1], "trainer.max_epochs=2", "cv=by_source"]
    split = ["-m", *LAUNCHER, "hydra.launcher.split_folds=true", "force=true"]

    def pending():
        tasks = call("squeue", "--noheader", "--format=%i", "--states=PD", "--array").split()
        return [task for task in tasks if task.endswith("_1")]

    def requeue():
        try:
            # The signal that the script asks Slurm to send before the limit, without the wait.
            call("scancel", "--signal=USR2", job_held_at(gate))
            (task,) = wait_until(pending)
        finally:
            gate.unlink()
        # Slurm would wait two minutes. In the same second, the node refuses the job's credential.
        call("scontrol", "update", f"JobId={task}", "StartTime=now+3")

    with meanwhile(requeue):
        cli(*experiment, *split)
    for script in Path("results/sweeps").glob("*/slurm/*_submission.sh"):
        assert {"--signal=USR2@120", "--requeue"} <= set(script.read_text().split())
    assert (logs().count("done earlier"), logs().count("made earlier")) == (2, 1)
    cli(*experiment, "results_dir=local")
    here, there = (tasklab.load_run(*records(folder)) for folder in ("local", "results"))
    assert here.path.name == there.path.name
    assert here.record.curves == there.record.curves
    for split in ("cv", "dev", "test"):
        assert here.predictions(split) == there.predictions(split)


def test_a_search_outlives_failing_trials_and_asks_for_no_gpu_that_it_would_not_use(files, cli):
    search = ["+search=ranges", "head.c=-1,1", "hydra/sweeper/sampler=grid"]
    # The cluster has no GPU, so it would refuse a job that asked for one.
    launcher = [word for word in LAUNCHER if "gpus" not in word]
    output = cli(*files[:2], "+experiment=tfidf_svm", "cv.folds=2", *search, *launcher)
    assert "1 finished, 0 were pruned and 1 failed" in output
    assert output.splitlines()[-1] == f"Run: {records()[0].absolute()}"


def test_a_refusal_by_slurm_is_one_line(files, cli):
    (line,) = cli("-m", *files, "hydra/launcher=slurm", fails=True).splitlines()
    assert "gpus_per_node" in line


def test_jobs_that_slurm_accepted_are_cancelled_when_it_refuses_others(files, cli, monkeypatch):
    # This sbatch accepts the array of the jobs that use a GPU, and refuses the next.
    Path("bin").mkdir()
    Path("bin/sbatch").write_text(
        f'#!/bin/sh\nmkdir first || exit 1\nexec {shutil.which("sbatch")} --hold "$@"\n'
    )
    Path("bin/sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    error = cli("-m", *files, "+experiment=glove,tfidf_nb", *LAUNCHER, fails=True)
    assert "refused" in error
    assert Path("first").exists()
    assert not call("squeue", "--noheader", "--states=PD")


def test_best_gpu_runs_each_member_as_a_job_of_its_own(tiny, cli):
    write_jsonl("mixed.jsonl", make_mixed_rows(20))
    data = ["dataset=files", "dataset.train=mixed.jsonl", "dataset.boundary=true", "cv=none"]
    split = ["-m", *LAUNCHER, "hydra.launcher.split_folds=true"]
    cli(*small("best_gpu", tiny)[:-1], *data, *split)
    runs = list(map(tasklab.load_run, records()))
    assert sorted(run.record.protocol.seed for run in runs) == [0, 0, 1, 2, 3]
    assert logs().count("made earlier") == 4
