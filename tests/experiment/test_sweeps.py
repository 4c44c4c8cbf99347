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
    sweep = ["-m", *files[:2], *OWN_PARTS, "cv=none", "shares.words=5,-1,9"]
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
    keys = ["dataset.dir=semeval", "ngram.dim=4", "cv=none", "trainer.max_epochs=1"]
    assert "4 of 4 jobs finished" in cli("-m", *OWN_PARTS[:2], "head=logistic", *groups, *keys)
    assert len(records()) == 4


@pytest.mark.slow
def test_a_parallel_sweep_runs_a_users_extractor_and_shares_identical_jobs(files):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    swept = ["shares.words=5,-1,9", "name=one,other"]  # A name changes no result.
    code, output = finish(start("-m", *files[:2], *OWN_PARTS, "cv=none", *swept, *launcher))
    assert code == 1
    assert "4 of 6 jobs finished" in output
    assert output.count("Already done") == 2
    assert words_of_finished_runs() == [5, 9]


def test_experiments_that_need_different_keys_share_a_sweep(files, cli, tiny):
    sweep = ["-m", "+experiment=tfidf_svm,lrr,best", *files[:2], "cv=none", f"lm.model={tiny.lm}"]
    keys = [f"lm.partner={tiny.partner}", "lm.max_tokens=8,16"]
    assert "5 of 5 jobs finished" in cli(*sweep, *keys)
    commands = [tasklab.load_run(path).result["command"] for path in records()]
    assert sum("lm.max_tokens=8" in command for command in commands) == 2
    assert "no key 'glove.dim' in any job" in cli(*sweep, "glove.dim=5", fails=True)


def test_a_record_runs_again_from_its_command(files, cli):
    shutil.copy("train.jsonl", "my train (1).jsonl")
    cli("-m", *files, "dataset.train=my train (1).jsonl", *OWN_PARTS, "shares.words=5", "cv=none")
    (record,) = records()
    command = shlex.split(tasklab.load_run(record).result["command"])
    assert command[:3] == ["python", "-m", "tasklab"]
    cli(*command[3:], "results_dir=again")
    assert records("again")[0].name == record.name
    assert "`command`" in cli("--config-dir", record, "--config-name", "config", fails=True)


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
