"""What a sweep's jobs share is never stale, and stays within its size."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import WORDS, make_rows, write_jsonl

import tasklab
from tasklab import cache
from tasklab.benchmarks.files import Files
from tasklab.data.corpus import load_corpus
from tasklab.data.rows import column
from tasklab.detectors import pipeline
from tasklab.evaluation import shortcuts
from tasklab.features.glove import Glove
from tasklab.features.tfidf import Tfidf
from tasklab.text.duplicates import Sketches
from tasklab.util import texts as parallel


@pytest.fixture(autouse=True)
def features_of_any_size(monkeypatch):
    monkeypatch.setattr(pipeline, "FEWEST_TEXTS", 0)


def write_vectors(seed):
    table = np.random.default_rng(seed).integers(1, 9, size=(len(WORDS), 4))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(WORDS, table, strict=True))
    Path("vectors.txt").write_text("\n".join(lines))


def edit_in_place(name, old, new):
    """The file keeps its size and its time."""
    state = Path(name).stat()
    Path(name).write_text(Path(name).read_text().replace(old, new))
    os.utime(name, ns=(state.st_atime_ns, state.st_mtime_ns))


def outcome(run):
    kept = ("hash", "metrics", "baselines", "overlap", "scope", "outside_scope", "notes")
    return [run.result[key] for key in kept], run.predictions("cv"), run.predictions("test")


GLOVE = ["features=[glove,tfidf]", "glove.source=vectors.txt", "head=linear", "cv.folds=2"]
CHANGES = {
    "texts": lambda: edit_in_place("train.jsonl", "ban", "ben"),
    "labels": lambda: edit_in_place(
        "test.jsonl", '"label": 1, "model": "gen1"', '"label": 0, "model": null  '
    ),
    "test texts": lambda: edit_in_place("test.jsonl", "ban ", "b\\tn"),
    "vectors": lambda: write_vectors(1),
    "a setting": lambda: ["glove.pooling=mean"],
    "folds": lambda: ["split_seed=1"],
    "sample": lambda: ["dataset.train_limit=60"],
    "reading": lambda: ["dataset.columns.label=model"],
}


@pytest.fixture(scope="module")
def first_run():
    """Its outcome, and the folder that it ran in, once the first test has made them."""
    return {}


@pytest.mark.parametrize("change", CHANGES)
def test_after_a_change_a_warm_cache_gives_what_a_cold_one_does(
    change, files, first_run, tmp_path_factory
):
    write_vectors(0)
    if not first_run:
        first_run["outcome"] = outcome(tasklab.run([*files, *GLOVE]))
        first_run["folder"] = shutil.copytree(".", tmp_path_factory.mktemp("first") / "run")
    shutil.copytree(first_run["folder"], ".", dirs_exist_ok=True)
    overrides = [*files, *GLOVE, *(CHANGES[change]() or [])]
    warm = outcome(tasklab.run(overrides))
    assert warm == outcome(tasklab.run([*overrides, "cache_dir=cold", "results_dir=cold"]))
    assert warm != first_run["outcome"]


def test_another_head_fits_and_measures_nothing_again(files, monkeypatch):
    trained = [*files, *GLOVE, "glove.source=trained", "glove.dim=4", "glove.max_tokens=500"]
    cold = tasklab.run([*trained, "head.c=2", "cache_dir=cold", "results_dir=cold"])
    assert any("sample of 500" in note for note in cold.record.notes)
    tasklab.run(trained)
    for owner, name in (
        (Glove, "fit"),
        (Tfidf, "fit"),
        (shortcuts, "guess"),
    ):
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("It was done again."))
    assert outcome(tasklab.run([*trained, "head.c=2"])) == outcome(cold)


def test_a_done_run_is_shown_without_a_model_library_until_an_input_changes(files):
    write_vectors(0)
    overrides = [
        *files,
        "+experiment=vote",
        "cv=none",
        "ensemble.members=[tfidf_nb,'features=glove head=linear glove.source=vectors.txt']",
    ]
    first = tasklab.run(overrides)
    script = f"""import sys, tasklab
assert str(tasklab.run({overrides!r}).path) == {str(first.path)!r}
assert not {{"torch", "sklearn", "datasets"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert tasklab.run([*overrides, "name=new"]).record.title == "new"
    write_vectors(1)
    assert tasklab.run(overrides).path != first.path


def test_features_in_another_order_are_another_run(files):
    runs = [
        tasklab.run([*files, f"features=[{order}]", "head=svm", "cv=none"])
        for order in ("tfidf,stylometry", "stylometry,tfidf")
    ]
    assert [run.record.detector.features[0].name for run in runs] == ["tfidf", "stylometry"]


def test_a_classical_run_imports_no_torch(files):
    script = f"""import sys, tasklab
tasklab.run({[*files, "+experiment=tfidf_svm", "cv.folds=2"]!r})
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_labels_in_a_second_file_count_as_input():
    rows = make_rows(20)
    write_jsonl("pan.jsonl", [{"id": n, "text": row["text"]} for n, row in enumerate(rows)])
    for shift in (0, 1):
        labels = [(n + shift) % 2 for n in range(20)]
        write_jsonl("pan-truth.jsonl", [{"id": n, "label": v} for n, v in enumerate(labels)])
        assert column(load_corpus(Files("pan.jsonl"), {}, 0).train, "label") == labels


def test_damage_or_other_code_makes_an_entry_unknown(monkeypatch):
    assert cache.cached_json("t", 1, lambda: [1]) == cache.cached_json("t", 1, lambda: [2]) == [1]
    (file,) = Path("cache").rglob("value.json")
    file.write_text("[7]")
    assert cache.cached_json("t", 1, lambda: [3]) == cache.cached_json("t", 1, lambda: [4]) == [3]
    monkeypatch.setattr(cache, "installation_digest", lambda: "upgraded")
    assert cache.cached_json("t", 1, lambda: [5]) == [5]


def test_the_entries_used_longest_ago_make_room(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 7 << 20)
    for name in "abc":
        cache.store_folder(name, 0, lambda folder: (folder / "values").write_bytes(bytes(2 << 20)))
    for age, entry in enumerate(sorted(Path("cache/recent").iterdir())):
        os.utime(entry, (age, age))
    assert cache.load_folder("a", 0, bool)
    cache.store_folder("d", 0, lambda folder: (folder / "values").write_bytes(bytes(2 << 20)))
    assert sorted(entry.name[0] for entry in Path("cache/recent").iterdir()) == list("acd")


def test_several_processes_give_what_one_does(monkeypatch):
    texts = [row["text"] for row in make_rows(25)]
    alone = Sketches.of(texts).signatures, shortcuts.measure(texts)
    monkeypatch.setattr(parallel, "PARALLEL_CHARACTERS", 0)
    monkeypatch.setattr(parallel, "_BLOCK_TEXTS", 4)
    np.testing.assert_equal((Sketches.of(texts).signatures, shortcuts.measure(texts)), alone)
