"""A run's identity, and what a kill, a rerun or a stranger's record can and cannot do."""

import importlib
import json
import shutil
import signal
import sys
from pathlib import Path

import pytest
from helpers import OWN_PARTS, ROOT, finish, read_jsonl, records, start, wait_until, write_jsonl
from parts import Logistic, WordShares

import tasklab
from tasklab import UserError
from tasklab.util.files import write_json


def test_the_record_has_its_files_and_nothing_is_left_over(quick_run):
    run = quick_run()
    assert {path.name for path in run.path.iterdir()} == {
        *("result.json", "config.yaml", "report.html", "predictions", "truth", "detector"),
        *("trained_on.json", "trained_on.safetensors"),
    }
    assert run.result["format"] == 2
    assert set(run.predictions("test")[0]) == {
        "id",
        "label",
        "label_name",
        "score",
        "probabilities",
    }
    assert {"load", "fold5", "refit", "predict", "total"} <= set(run.result["seconds"])
    assert "parts.WordShares" in (run.path / "config.yaml").read_text()
    assert not list(Path("results/unfinished").iterdir())


def test_the_hash_follows_content_and_settings_but_not_paths_or_devices(quick_run, capsys):
    first = quick_run()
    shutil.copy("train.jsonl", "moved.jsonl")
    capsys.readouterr()
    same = quick_run("dataset.train=moved.jsonl", "trainer.accelerator=cpu", "cache_dir=other")
    assert same.path == first.path
    assert "Already done" in capsys.readouterr().err

    others = [quick_run(change) for change in ("seed=1", "cv.folds=4", "normalise=false")]
    others += [quick_run(features=WordShares(9)), quick_run(head=Logistic(1))]
    rows = read_jsonl("train.jsonl")
    write_jsonl("train.jsonl", [rows[0] | {"text": "edited"}, *rows[1:]])
    assert len({run.path for run in [first, *others, quick_run()]}) == 7


def test_a_forced_rerun_replaces_the_record_only_on_success(quick_run, monkeypatch):
    run = quick_run()
    (run.path / "marker").touch()
    with monkeypatch.context() as patch:
        patch.setattr("tasklab.experiment.run.run_page", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            quick_run("force=true")
    assert (run.path / "marker").exists()
    assert quick_run("force=true").metrics == run.metrics
    assert not (run.path / "marker").exists()
    assert len(list(Path("results/kept").glob("*/marker"))) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
@pytest.mark.slow
def test_a_stopped_run_leaves_no_record_and_resumes_from_its_last_fold(stop, files, cli, capsys):
    arguments = [*files, *OWN_PARTS[:-1], "trainer.max_epochs=3"]
    Path("hold-fold3-40").touch()
    job = start(*arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(Path("hold-fold3-40.reached").exists)
    job.send_signal(stop)
    code, output = finish(job)
    assert code != 0
    assert "Traceback" not in output
    assert records() == []

    Path("hold-fold3-40").unlink()
    stages = Path("results").rglob("fold*.json")
    earlier = {f.stem: json.loads(f.read_text())["seconds"][f.stem] for f in stages}
    cli(*arguments)
    cli(*arguments, "results_dir=straight")
    resumed, straight = (tasklab.load_run(*records(name)) for name in ("results", "straight"))
    assert {f: resumed.result["seconds"][f] for f in ("fold1", "fold2")} == earlier
    assert resumed.result["curves"] == straight.result["curves"]
    for split in ("cv", "dev", "test"):
        assert resumed.predictions(split) == straight.predictions(split)


@pytest.fixture
def own_module(monkeypatch):
    """The documented example, with a helper module beside it, in the current folder."""
    shutil.copytree(ROOT / "examples/own_extractor", ".", dirs_exist_ok=True)
    source = Path("punctuation.py").read_text().partition("def is_mark")[0]
    Path("punctuation.py").write_text(source + "from mark_rules import is_mark\n")
    Path("mark_rules.py").write_text("def is_mark(character):\n    return character in 'ae'\n")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("punctuation", "mark_rules"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    yield forget
    forget()


OWN = ["--config-dir", "conf", "features=punctuation", "cv=none", "trainer.max_epochs=1"]


def test_editing_a_helper_of_an_extractor_gives_a_new_result(own_module, files, cli):
    cli(*files, *OWN)
    own_module()
    cli(*files, *OWN)
    (old,) = records()
    Path("mark_rules.py").write_text("def is_mark(character):\n    return character in 'iou'\n")

    # The old code is still in memory, and its result must not pass for the new code's.
    cli(*files, *OWN)
    assert records() == [old]
    own_module()
    cli(*files, *OWN)
    (new,) = set(records()) - {old}
    assert tasklab.load_run(new).predictions("test") != tasklab.load_run(old).predictions("test")


def test_a_comment_in_a_users_module_changes_nothing_and_an_edit_is_refused(own_module, files, cli):
    cli(*files, *OWN)
    (run,) = records()
    predict = ["predict", run, "test.jsonl", "--trust", "punctuation"]
    before, source = cli(*predict), Path("punctuation.py").read_text()
    Path("punctuation.py").write_text("# A comment.\n\n" + source.replace(":\n", ":  # More.\n"))
    own_module()
    cli(*files, *OWN)
    assert records() == [run]
    assert cli(*predict) == before

    Path("punctuation.py").write_text(source.replace("len(text) + 1", "len(text) + 100"))
    own_module()
    assert "no longer gives the scores" in cli(*predict, fails=True)


class WithFiles(WordShares):
    def __init__(self, lists):
        self.lists = lists


def test_the_hash_follows_the_files_that_arguments_name(quick_run):
    paths = set()
    for content in ("one", "two"):
        Path("words.txt").write_text(content)
        paths.add(quick_run("cv=none", features=WithFiles({"stop": ["words.txt"]})).path)
    assert len(paths) == 2


def test_a_users_class_is_imported_only_when_trusted(own_module, files, cli):
    cli(*files, *OWN)
    own_module()
    (run,) = records()
    assert "--trust punctuation" in cli("predict", run, "test.jsonl", fails=True)
    assert tasklab.load_run(run).metrics
    assert "punctuation" not in sys.modules
    cli("predict", run, "test.jsonl", "-o", "out.jsonl", "--trust", "punctuation")
    assert read_jsonl("out.jsonl") == read_jsonl(run / "predictions/test.jsonl")


def test_opening_a_run_executes_nothing_from_it(quick_run):
    run = quick_run()
    (run.path / "config.yaml").write_text("_target_: os.mkdir\npath: executed\n")
    manifest = {
        "kind": "user",
        "class": "parts:os.mkdir",
        "source": None,
        "settings": {"path": "executed"},
    }
    (run.path / "detector/head/component.json").write_text(json.dumps(manifest))
    write_json(run.path / "detector/checks.json", {"files": {}, "probes": None})
    with pytest.raises(UserError, match="not a class defined in parts"):
        tasklab.load_run(run.path, trust=["parts"]).detector.predict(["text"])
    assert not Path("executed").exists()


@pytest.mark.parametrize(
    ("content", "message"), [('{"format": 3}', "newer tasklab"), ("{", "damaged")]
)
def test_a_record_that_cannot_be_read_says_why(content, message):
    Path("result.json").write_text(content)
    with pytest.raises(UserError, match=message):
        tasklab.load_run(".")
