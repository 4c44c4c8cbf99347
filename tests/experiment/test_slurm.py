"""Sweeps through a real one-node Slurm on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import OWN_PARTS, ROOT, finish, records, start, wait_until

import tasklab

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


def job_held_at(gate):
    reached = gate.with_suffix(".reached")
    return wait_until(lambda: reached.exists() and reached.read_text())


def logs():
    return "".join(log.read_text() for log in Path("results/sweeps").glob("*/slurm/*.out"))


def test_a_cancelled_job_is_reported_and_then_resumed(files, cli):
    setup = "hydra.launcher.setup=['touch set-up']"
    sweep = ["-m", *files, *OWN_PARTS, "shares.words=5,9", *LAUNCHER, setup]
    (gate := Path("hold-fold3-5")).touch()
    submitter = start(*sweep)
    subprocess.run(["scancel", "--full", "--signal=KILL", job_held_at(gate)], check=True)
    code, output = finish(submitter)
    assert code == 1
    assert "1 of 2 jobs finished" in output
    assert "shares.words=5" in output.partition("jobs failed")[2]
    assert len(records()) == 1
    assert Path("set-up").exists()

    gate.unlink()
    code, output = finish(start(*sweep))
    assert code == 0, output
    assert (logs().count("done earlier"), logs().count("Already done")) == (2, 1)
    cli("-m", *files, *OWN_PARTS, "shares.words=5,9", "results_dir=local")
    for here, there in zip(records("local"), records(), strict=True):
        assert here.name == there.name
        scores = [
            [r["score"] for r in tasklab.load_run(p).predictions("cv")] for p in (here, there)
        ]
        assert scores[0] == pytest.approx(scores[1])


def test_a_search_trial_is_requeued_at_its_time_limit(files):
    (gate := Path("hold-fold2-40")).touch()
    search = ["+search=mlp", "hydra.sweeper.n_trials=1", "trainer.max_epochs=1", "cv.folds=2"]
    submitter = start(*files, *OWN_PARTS[:-1], *search, *LAUNCHER)
    job = job_held_at(gate)
    (script,) = Path("results/sweeps").glob("*/slurm/*_submission.sh")
    assert "--signal=USR2@120" in script.read_text()
    # The signal that the script asks Slurm to send before the limit, without the wait.
    subprocess.run(["scancel", "--signal=USR2", job], check=True)

    def state():
        query = ["squeue", "--noheader", "--format=%T", f"--jobs={job}"]
        return subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()

    wait_until(lambda: state() == "PENDING")
    gate.unlink()
    # Slurm keeps a requeued job waiting for two minutes.
    subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=True)
    code, output = finish(submitter)
    assert code == 0, output
    assert "Best CV balanced accuracy" in output
    assert logs().count("done earlier") == len(records()) == 1


def test_a_refusal_by_slurm_is_one_line(files):
    code, output = finish(start("-m", *files, "hydra/launcher=slurm"))
    assert code == 1
    assert "gpus_per_node" in output
    assert "Traceback" not in output
