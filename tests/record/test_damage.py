"""Damage to a record is named, damage to work in progress is redone, and a full disk is a line."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import records
from parts import Logistic, WordShares

import tasklab
from tasklab import UserError
from tasklab.context import current


def zero(path):
    content = Path(path).read_bytes()
    middle = len(content) * 3 // 4
    Path(path).write_bytes(content[:middle] + bytes(16) + content[middle + 16 :])


def test_a_damaged_detector_is_named_and_refused(files, cli):
    overrides = [*files, "+experiment=tfidf_nb", "cv=none"]
    run = tasklab.run(overrides)
    for file in [path for path in (run.path / "detector").rglob("*") if path.is_file()]:
        whole = file.read_bytes()
        for damage in (zero, Path.unlink):
            damage(file)
            assert "detector" in cli("predict", run.path, "test.jsonl", fails=True)
        file.write_bytes(whole)
    zero(run.path / "detector/head/state/layer.safetensors")
    assert "layer.safetensors is damaged" in cli("predict", run.path, "test.jsonl", fails=True)
    assert "force=true" in cli(*overrides, fails=True)
    cli(*overrides, "force=true")
    cli("predict", run.path, "test.jsonl")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("result.json", zero),
        ("result.json", lambda path: path.write_text('{"format": 2}')),
        ("predictions/cv.jsonl", lambda p: p.write_text("".join(p.open().readlines()[:-1]))),
        ("truth/test.jsonl", Path.unlink),
    ],
)
def test_one_damaged_run_leaves_the_others_in_the_table(name, damage, quick_run, capsys):
    broken, whole = (quick_run("cv.folds=2", features=WordShares(words)) for words in (5, 6))
    damage(broken.path / name)
    assert list(tasklab.table()["run"]) == [str(whole.path)]
    assert f"{broken.path / name} is damaged" in capsys.readouterr().err


class Interrupted(Logistic):
    """Stops at the refit while a file says so, and notes each fit in another."""

    def fit(self, features, rows):
        if current().stage == "refit" and Path("stop").exists():
            raise KeyboardInterrupt
        with open("fits", "a") as fits:
            print(current().stage, file=fits)
        super().fit(features, rows)


@pytest.fixture
def stages_after_a_stop(quick_run):
    def run(*overrides, between=lambda: None):
        Path("stop").touch()
        with pytest.raises(KeyboardInterrupt):
            quick_run("cv.folds=2", *overrides, head=Interrupted())
        for name in ("stop", "fits"):
            Path(name).unlink()
        between()
        quick_run("cv.folds=2", *overrides, head=Interrupted())
        return Path("fits").read_text().split()

    return run


@pytest.mark.parametrize("damage", [zero, lambda path: path.write_text("")])
def test_a_damaged_fold_is_fitted_again(damage, stages_after_a_stop):
    def between():
        for name in ("fold1.json", "attempt.json"):
            damage(*Path("results/unfinished").rglob(name))

    assert stages_after_a_stop(between=between) == ["fold1", "refit"]


def test_force_fits_fresh_folds_except_in_a_requeued_job(stages_after_a_stop, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert stages_after_a_stop("force=true") == ["fold1", "fold2", "refit"]

    def requeue():
        monkeypatch.setenv("SLURM_RESTART_COUNT", "1")

    assert stages_after_a_stop("force=true", between=requeue) == ["refit"]


def test_damaged_vectors_in_the_cache_are_rebuilt_and_spare_the_record(files):
    overrides = [*files, "features=glove", "glove.source=trained", "head=linear", "cv=none"]
    run = tasklab.run(overrides)
    expected = run.predictions("test")
    zero(*Path("cache/vectors").glob("*.safetensors"))
    assert tasklab.run(overrides).detector
    assert tasklab.run([*overrides, "force=true"]).predictions("test") == expected


def test_a_full_disk_gets_one_line_and_loses_nothing(files, cli, monkeypatch):
    overrides = [*files, "+experiment=tfidf_nb", "cv=none"]
    run = tasklab.run(overrides).path
    cli("predict", run, "test.jsonl", "-o", "out.jsonl")
    before, limits = Path("out.jsonl").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    commands = [
        ["predict", run, "train.jsonl", "-o", "out.jsonl"],
        ["scan", run, "train.jsonl", "--html", "scan.html"],
        [*overrides, "force=true"],
    ]
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # The limit would cut a .pyc short.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        messages = [cli(*command, fails=True) for command in commands]
        with pytest.raises(UserError, match="Free some space"):
            tasklab.run([*files, "features=glove", "glove.source=trained", "head=linear"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("Free some space" in line and "\n" not in line for line in messages)
    assert Path("out.jsonl").read_bytes() == before
    assert records() == [run.relative_to(Path.cwd())]


READ_ONLY = """
import sys, tasklab
done = tasklab.run(sys.argv[1:])
again = tasklab.run([*sys.argv[1:], "results_dir=elsewhere"])
assert again.predictions("test") == done.predictions("test")
new = tasklab.run([*sys.argv[1:], "results_dir=elsewhere", "seed=1"])
try:
    tasklab.run([*sys.argv[1:], "force=true"])
except tasklab.UserError as error:
    print(error)
"""


@pytest.mark.slow
def test_a_read_only_cache_and_read_only_results_are_used(files):
    overrides = [*files, "features=glove", "glove.source=trained", "head=linear", "cv=none"]
    tasklab.run(overrides)
    command = [sys.executable, "-c", READ_ONLY, *overrides]
    if os.geteuid() == 0:
        # Root may write anywhere, unless it gives that up.
        command = ["setpriv", "--bounding-set=-dac_override", *command]
        if not shutil.which("setpriv") or subprocess.call([*command[:2], "true"]):
            pytest.skip("root cannot give up its rights here")
    subprocess.check_call(["chmod", "-R", "a-w", "cache", "results"])
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    finally:
        subprocess.check_call(["chmod", "-R", "u+w", "cache", "results"])
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Already done") == done.stderr.count("is read-only") == 1
    assert "Permission denied" in done.stdout.splitlines()[-1]
