import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import OWN_PARTS, ROOT, finish, records, start, write_track

import tasklab


def words_of_finished_runs():
    results = (tasklab.load_run(path).result for path in records())
    return sorted(result["detector"]["features"][0]["settings"]["words"] for result in results)


def test_a_failed_job_stops_no_other_and_a_rerun_skips_the_finished(files, cli):
    sweep = ["-m", *files, *OWN_PARTS, "shares.words=5,-1,9"]
    error = cli(*sweep, fails=True)
    assert "1 of 3 jobs failed" in error
    assert "shares.words=-1): RuntimeError: a negative number of words" in error
    assert words_of_finished_runs() == [5, 9]

    def written():
        return [(path / "result.json").stat().st_mtime_ns for path in records()]

    before = written()
    cli(*sweep, fails=True)
    assert written() == before
    cli(*sweep, "force=true", fails=True)
    assert not set(written()) & set(before)


def test_swept_groups_can_share_a_key(cli):
    for track in ("subtask_a", "subtask_b"):
        write_track(track)
    groups = ["dataset=subtask_a,subtask_b", "features=ngram,[ngram,shares]"]
    keys = ["dataset.dir=semeval", "ngram.dim=4", "cv=none"]
    assert "4 of 4 jobs finished" in cli("-m", *OWN_PARTS[:2], "head=logistic", *groups, *keys)
    assert len(records()) == 4


@pytest.mark.slow
def test_a_parallel_sweep_runs_a_users_extractor_and_shares_identical_jobs(files):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    code, output = finish(start("-m", *files, *OWN_PARTS, "shares.words=5,5,-1,9", *launcher))
    assert code == 1
    assert "3 of 4 jobs finished" in output
    assert output.count("Already done") == 1
    assert words_of_finished_runs() == [5, 9]


@pytest.mark.parametrize("search", ["mlp", "finetune"])
def test_a_search_prints_the_command_of_its_best_cv_score(search, files, cli, tiny_model):
    shutil.copy("train.jsonl", "my train (1).jsonl")
    method = {
        "mlp": [*OWN_PARTS[:2], "features=[shares]", "shares.words=4", "trainer.max_epochs=2"],
        "finetune": ["+experiment=roberta", f"head.model={tiny_model}"],
    }[search]
    arguments = [*files, "dataset.train=my train (1).jsonl", *method, "cv.folds=2"]
    output = cli(f"+search={search}", *arguments, "hydra.sweeper.n_trials=3")
    runs = [tasklab.load_run(path) for path in records()]
    assert len(runs) == 3

    command = shlex.split(output.splitlines()[-1])
    assert command[:3] == ["python", "-m", "tasklab"]
    pasted = tasklab.load_run(cli(*command[3:]).rpartition("Run: ")[2].strip())
    assert len(records()) == 3
    assert pasted.metrics["cv"]["accuracy"] == max(run.metrics["cv"]["accuracy"] for run in runs)


def test_a_search_whose_trials_all_fail_lists_them(files, cli):
    arguments = [*files, *OWN_PARTS[:-1], "shares.words=-1", "hydra.sweeper.n_trials=2"]
    assert "2 of 2 jobs failed" in cli("+search=mlp", *arguments, fails=True)


@pytest.mark.slow
def test_the_paper_script_keeps_published_figures_apart_from_other_data():
    for track in ("subtask_a", "subtask_b"):
        write_track(track)
    skipped = ["--skip", "glove", "sbert", "sbert_glove", "sbert_ngram", "roberta", "-o", "t.md"]
    overrides = ["dataset.dir=semeval", "ngram.dim=4", "cv.folds=2", "trainer.max_epochs=1"]
    script = [sys.executable, ROOT / "scripts/reproduce_paper.py"]
    subprocess.run([*script, *skipped, *overrides], check=True, capture_output=True)
    assert len(records()) == 8
    _, ours_a, _, published = Path("t.md").read_text().split("### ")
    table = tasklab.table().set_index(["dataset", "ngram.n"])
    (row,) = (line for line in ours_a.splitlines() if line.startswith("| 3-gram"))
    assert row.split("|")[2].split()[0] == f"{100 * table.cv_accuracy['subtask_a', 3]:.1f}"
    assert "stand-in data" in ours_a
    assert "paper CV" not in ours_a
    assert "81.4" in published


def test_slurm_is_refused_where_there_is_none(cli, monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert "sbatch" in cli("-m", "hydra/launcher=slurm", fails=True)
