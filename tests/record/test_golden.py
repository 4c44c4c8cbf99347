"""What 0.1.0 and 0.2.0 stored opens whole. The archives in tests/golden/ never change."""

import hashlib
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from golden import pins
from golden.recipes import RECIPES
from helpers import finish, read_jsonl, start
from prose import prose

import tasklab
from tasklab.detectors import components
from tasklab.experiment.configs import options, shipped_dir
from tasklab.features import stylometry
from tasklab.features.pretrained import BASE, INSTRUCT
from tasklab.text.duplicates import Sketches


def released(format):
    with tarfile.open(pins.ARCHIVES[format]) as archive:
        return list(json.load(archive.extractfile("runs.json")))


both_formats = pytest.mark.parametrize("format", pins.ARCHIVES)


@pytest.fixture
def format():
    return 1


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folders = {format: tmp_path_factory.mktemp("golden") for format in pins.ARCHIVES}
    for format, folder in folders.items():
        pins.unpack(folder, format)
    return folders


@pytest.fixture
def stored(unpacked, format, monkeypatch):
    """The folder of each recipe's run. The current folder is the one that it ran in."""
    monkeypatch.chdir(unpacked[format])
    monkeypatch.delitem(sys.modules, "golden_vowels", raising=False)
    names = json.loads(Path("runs.json").read_text())
    return {recipe: Path("results", "runs", name) for recipe, name in names.items()}


def scores_in(rows):
    if "word_scores" in rows[0]:
        return np.hstack([row["word_scores"] for row in rows])
    return np.hstack(
        [[row["score"], *[*row.get("probabilities", {}).values()][2:]] for row in rows]
    )


@pytest.mark.parametrize(("format", "count", "added"), [(1, 25, set()), (2, 33, {"fallback"})])
def test_the_stored_runs_hold_every_kind_of_the_release(stored, count, added):
    def kinds(name):
        return {json.loads(file.read_text())["kind"] for file in Path("results").rglob(name)}

    assert len(kinds("component.json")) == count
    assert all(map(components.built_in_class, kinds("component.json") - {"user"}))
    first = {"pipeline", "boundary", "vote", "stack", "gate", "calibrated"}
    assert kinds("detector.json") == first | added


def test_every_kind_has_pinned_behaviour():
    pinned = json.loads(pins.PINS.read_text()).values()
    covered = {name for entry in pinned for name in entry["versions"]}
    shipped = {name for group in ("features", "head") for name in options(group, shipped_dir())}
    assert covered >= shipped, "Add it to golden/recipes.py; run `make pins`."


@pytest.mark.parametrize(("format", "recipe"), [(f, r) for f in pins.ARCHIVES for r in released(f)])
def test_a_stored_detector_gives_its_stored_predictions(recipe, stored):
    run = tasklab.load_run(stored[recipe], trust="golden_vowels")
    is_boundary = run.result["dataset"]["task"] == "boundary"
    rows = read_jsonl("data/gold/subtaskC.jsonl" if is_boundary else "data/test.jsonl")
    again = run.detector.predict([row["text"] for row in rows], [row["id"] for row in rows])
    expected = run.predictions("test")
    assert [(r["id"], r["label"]) for r in again] == [(r["id"], r["label"]) for r in expected]
    np.testing.assert_allclose(scores_in(again), scores_in(expected), atol=1e-4)


@both_formats
def test_the_stored_runs_are_tabled_and_exported(stored, cli, tmp_path):
    table = tasklab.table("results").set_index("run")
    for folder in stored.values():
        metrics = json.loads((folder / "result.json").read_text())["metrics"]["test"]
        name = "mae" if "mae" in metrics else "accuracy"
        assert table.loc[str(folder.absolute()), f"test_{name}"] == metrics[name]
        assert folder.name[-12:] in cli("table", folder)
    cli("export", stored["tfidf_svm"], stored["tagger"], "-o", tmp_path / "submission.zip")
    scores = json.loads(cli("score", tmp_path / "submission.zip", "--gold", "data/gold", "--json"))
    run = tasklab.load_run(stored["tagger"])
    assert scores["subtask_c.jsonl"]["mae"] == run.metrics["test"]["mae"]


@both_formats
def test_a_stored_calibration_flags_the_same_documents(stored, cli, tmp_path):
    options = ["--calibration", "calibration.json", "-o", tmp_path / "scan.jsonl"]
    cli("scan", stored["tfidf_svm"], "data/test.jsonl", *options)
    scanned, expected = read_jsonl(tmp_path / "scan.jsonl"), read_jsonl("scan.jsonl")
    flagged = [[row["verdict"] == "machine" for row in rows] for rows in (scanned, expected)]
    assert flagged[0] == flagged[1]
    assert [row["score"] for row in scanned] == pytest.approx([row["score"] for row in expected])


@pytest.mark.parametrize("format", [2])
def test_stored_evaluations_are_tabled(stored):
    table = tasklab.table("results", transfer=True, metric=["accuracy", "auroc"])
    shown = set(table.select_dtypes("number").stack().round(9))
    results = [json.loads(file.read_text()) for file in Path().rglob("evaluation.json")]
    assert len(results) == 5
    for result in results:
        for name in result["metrics"].keys() & {"accuracy", "auroc"}:
            assert round(result["metrics"][name], 9) in shown


@pytest.mark.parametrize("format", [2])
def test_a_calibration_made_with_general_gives_the_same_verdicts(stored, hub_model, tmp_path):
    hub_model(BASE), hub_model(INSTRUCT)
    options = ["--calibration", "general_calibration.json", "-o", tmp_path / "scan.jsonl"]
    online = os.environ | {"HF_HUB_OFFLINE": "0"}
    code, said = finish(start("scan", "general", "data/prose.jsonl", *options, env=online))
    assert code == 0, said
    rows, expected = read_jsonl(tmp_path / "scan.jsonl"), read_jsonl("general_scan.jsonl")
    for key in ("verdict", "threshold"):
        assert [row[key] for row in rows] == [row[key] for row in expected]
    scores = [row["score"] for row in expected]
    assert [row["score"] for row in rows] == pytest.approx(scores, rel=0.05)


@both_formats
def test_stored_replies_are_not_asked_for_again(stored, cli):
    corpus, replies = Path("corpus.jsonl").read_bytes(), read_jsonl("corpus.jsonl.replies")
    options = ["--mode", "continue", "--model", "models/lm", "--max-tokens", 8, "--limit", 4]
    cli("generate", "data/known_human.jsonl", "-o", "corpus.jsonl", *options)
    assert Path("corpus.jsonl").read_bytes() == corpus
    assert read_jsonl("corpus.jsonl.replies")[:-1] == replies


@pytest.mark.parametrize("recipe", RECIPES)
def test_behaviour_changes_only_with_a_version(recipe, stored, tmp_path):
    measured, pinned = pins.measure(recipe, tmp_path), json.loads(pins.PINS.read_text())
    assert not pins.unannounced_changes(measured, pinned)
    for name, entry in measured.items():
        assert entry["versions"] == pinned[name]["versions"], "Run `make pins`."
        assert entry.get("hash") == pinned[name].get("hash"), "Every finished run would be redone."


def test_a_forgotten_version_is_noticed(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(stylometry, "_MATTR_WINDOW", 25)
    measured = pins.measure("stylometry_linear", tmp_path)
    (message,) = pins.unannounced_changes(measured, json.loads(pins.PINS.read_text()))
    assert "raise the version, or restore the behaviour" in message


def test_a_detector_of_format_1_abstains_by_what_its_record_shows(stored):
    texts = [" ", "Yes.", prose(0, "ru")]

    def reasons(recipe):
        detector = tasklab.load_run(stored[recipe]).detector
        return [row.get("abstained") for row in detector.predict(texts)]

    assert reasons("tfidf_svm") == ["too_short", None, "language"]
    assert reasons("stylometry_linear") == ["too_short", None, None]


@both_formats
def test_the_releases_outputs_are_replaced_only_once_they_are_removed(stored, cli, tmp_path):
    table = ["table", stored["vote"], "-o"]
    commands = {f"table.{suffix}": table for suffix in ("md", "csv", "tex", "html", "txt")}
    scan = ["scan", stored["tfidf_svm"], "data/test.jsonl"]
    commands |= {"scan.jsonl": [*scan, "-o"], "scan.html": [*scan, "--html"]}
    for name, command in commands.items():
        output = Path(shutil.copy(name, tmp_path))
        assert "remove that file" in cli(*command, output, fails=True)
        assert output.read_bytes() == Path(name).read_bytes()
        output.unlink()
        cli(*command, output)
        assert "tagger" not in output.read_text()
    assert read_jsonl(tmp_path / "scan.jsonl")[0]["verdict"] == "too_short"


def test_signatures_never_change():
    text = "A record knows its training texts again by these bytes, in every later release. \u597d"
    assert hashlib.sha256(Sketches.of([text]).signatures).hexdigest()[:16] == "fd486144cd01a310"
