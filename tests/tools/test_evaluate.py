import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import make_mixed_rows, make_rows, read_jsonl, write_jsonl, write_track
from parts import Logistic
from tiny_models import small

import tasklab
from tasklab import UserError
from tasklab.data import reader
from tasklab.record.evaluation import Evaluated


@pytest.fixture
def run(quick_run):
    return quick_run("cv=none")


def cell_of(row):
    return Evaluated.open(Path(row["path"])).record


def test_a_cell_equals_the_runs_own_test_scores_and_is_not_redone(run, cli, monkeypatch):
    command = ["evaluate", run.record.hash, "--on", "mine=test.jsonl", "--trust", "parts", "--json"]
    (scored,) = json.loads(cli(*command))
    assert scored == {
        "run": run.path.name,
        "data": "mine",
        "metrics": pytest.approx(run.metrics["test"]),
    }
    (stored,) = map(Evaluated.open, Path("results/evaluations").iterdir())
    assert stored.record.intervals == run.record.intervals["test"]
    assert stored.record.slices["source"].keys() == run.record.slices["test"]["source"].keys()
    assert [row["score"] for row in stored.rows()] == pytest.approx(
        [r["score"] for r in run.predictions("test")]
    )
    with monkeypatch.context() as patch:
        patch.delattr(Logistic, "predict_proba")
        assert json.loads(cli(*command)) == [scored]
    (stored.path / "predictions.jsonl").write_text("damaged")
    assert json.loads(cli(*command)) == [scored]
    write_jsonl(
        "test.jsonl",
        [row | {"label": 1 - row["label"], "model": None} for row in read_jsonl("test.jsonl")],
    )
    assert json.loads(cli(*command)) != [scored]
    assert tasklab.table(transfer=True)["mine: auroc"].item() < 0.5


def test_a_reused_evaluation_becomes_the_newest_and_a_killed_one_leaves_nothing(run, monkeypatch):
    first = tasklab.evaluate(run, "test.jsonl").iloc[0]
    before = cell_of(first).finished
    tasklab.evaluate(run, "test.jsonl")
    assert cell_of(first).finished > before

    def kill(*_):
        # A killed process cleans nothing up.
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        raise KeyboardInterrupt

    shutil.rmtree(first["path"])
    with monkeypatch.context() as patch:
        patch.setattr("tasklab.record.evaluation.file_digest", kill)
        with pytest.raises(KeyboardInterrupt):
            tasklab.evaluate(run, "test.jsonl")
    assert list(Path("results/evaluations").glob(".*"))
    tasklab.evaluate(run, "test.jsonl")
    assert [path.name for path in Path("results/evaluations").iterdir()] == [
        Path(first["path"]).name
    ]


def test_trained_rows_and_their_near_copies_are_left_out_and_counted(run):
    seen = [row | {"id": f"s{row['id']}", "text": row["text"] + " ban"} for row in make_rows(6)]
    scored = tasklab.evaluate(run, {"some": seen + make_rows(10, 9), "all": "train.jsonl"})
    assert scored[["rows", "left_out"]].to_numpy().tolist() == [[10, 6], [0, 80]]
    lone_human = make_rows(80)[::2] + make_rows(21, 9)[1::2] + make_rows(1, 8)
    (cell,) = tasklab.evaluate(run, {"x": [row | {"id": None} for row in lone_human]}).to_dict(
        "records"
    )
    assert "recall" in cell
    assert cell_of(cell).undefined["auroc"] == "only 1 of 41 human rows are new to the detector"


def test_a_corpus_of_one_class_gives_its_rate_and_nothing_misleading(run):
    rows = make_rows(40, 9)
    humans, machines = tasklab.evaluate(run, {"h": rows[::2], "m": rows[1::2]}).to_dict("records")
    assert humans["fpr"] == pytest.approx(1 - humans["accuracy"])
    assert machines["recall"] == machines["accuracy"]
    assert {"macro_f1", "auroc", "recall"} <= cell_of(humans).undefined.keys()
    assert list(tasklab.table(transfer=True, metric="auroc"))[2:] == ["h: fpr", "m: recall"]


def test_a_detector_that_names_generators_is_scored_as_the_labels_allow(quick_run):
    run = quick_run(*write_track("subtask_b"), "cv=none")
    classes = run.record.dataset.classes
    rows = [row | {"model": classes[row["label"]]} for row in make_rows(60, 9, 6)]
    renumbered = [row | {"label": -row["label"] % 6} for row in rows]
    others = [row | {"model": f"other{row['label']}" if row["label"] else "human"} for row in rows]
    scored = tasklab.evaluate(run, {"same": rows, "renumbered": renumbered, "others": others})
    assert [len(cell_of(row).classes) for _, row in scored.iterrows()] == [6, 6, 2]
    assert scored["accuracy"][0] == scored["accuracy"][1] > 0.6
    assert tasklab.evaluate(run, {"same": rows}, binary=True)["auroc"][0] == scored["auroc"][2]


def test_boundaries_are_scored_and_never_mixed_up_with_classes(run, tiny):
    for name, seed in (("mixed", 0), ("more", 1)):
        write_jsonl(f"{name}.jsonl", make_mixed_rows(20, seed))
    data = [
        "dataset=files",
        "dataset.train=mixed.jsonl",
        "dataset.test=more.jsonl",
        "dataset.boundary=true",
    ]
    tagger = tasklab.run([*data, *small("boundary_lm", tiny)[:-1], "cv=none"])
    scored = tasklab.evaluate([tagger, run], ["more.jsonl", "test.jsonl"])
    assert scored["run"].tolist() == [str(tagger.path), str(run.path)]
    assert cell_of(scored.iloc[0]).metrics == pytest.approx(tagger.metrics["test"])
    for one, file in ((tagger, "test.jsonl"), (run, "more.jsonl")):
        with pytest.raises(UserError, match="whole texts"):
            tasklab.evaluate(one, file)


def test_the_human_label_need_be_in_only_one_of_the_corpora(run):
    rows = [{"text": r["text"], "label": ("real", "fake")[r["label"]]} for r in make_rows(20, 9)]
    corpora = {"both": rows, "fakes": rows[1::2], "numbered": make_rows(20, 9)}
    assert tasklab.evaluate(run, corpora, human="real")["recall"].nunique() == 1


def test_a_folder_gives_a_corpus_for_each_file_and_a_mistake_costs_no_scoring(run):
    for name in ("a/one", "a/two", "b/one"):
        write_jsonl(f"{name}.jsonl", make_rows(10, 9))
    assert tasklab.evaluate(run, ["a", "b"])["data"].tolist() == [
        "a/one.jsonl",
        "two",
        "b/one.jsonl",
    ]
    shutil.rmtree("results/evaluations")
    write_jsonl("b/unlabelled.jsonl", [{"text": "ban"}])
    with pytest.raises(UserError, match=r"unlabelled\.jsonl has no labels"):
        tasklab.evaluate(run, ["a", "b"])
    with pytest.raises(UserError, match="no column 'grade'"):
        tasklab.evaluate(run, "a", by=["grade"])
    assert not Path("results/evaluations").exists()


@pytest.fixture(params=["csv", "jsonl.gz", "parquet"])
def big(request, monkeypatch):
    """Ordered by label, with machines that only the whole file shows to be machines."""
    rows = (
        pd.DataFrame(make_rows(90, 9))
        .drop(columns=["id", "model"])
        .sort_values("label", ascending=False)
    )
    rows["label"] = rows["label"].map({0: "human", 1: "quill"})
    rows["group"] = [f"g{number % 30}" for number in range(90)]
    name = f"big.{request.param}"
    if "jsonl" in name:
        rows.to_json(name, orient="records", lines=True)
    else:
        getattr(rows, f"to_{request.param}")(name, index=False)

    def stream():
        monkeypatch.setattr(reader, "LARGE_BYTES", 100)
        monkeypatch.setattr(reader, "PIECE_ROWS", 20)

    return name, stream


def test_a_large_file_gives_the_same_in_pieces_and_resumes(big, run, cli, monkeypatch):
    name, stream = big
    whole = cell_of(tasklab.evaluate(run, name).iloc[0])
    cli("predict", run.path, name, "-o", "whole.csv", "--trust", "parts")
    stream()
    sizes, real = [], Logistic.predict_proba

    def stored_pieces():
        return [path for path in Path("cache").rglob("*.json") if "piece" in str(path)]

    def dying(head, features):
        sizes.append(len(features))
        if len(sizes) == 3:
            raise KeyboardInterrupt
        return real(head, features)

    run.detector  # noqa: B018
    with monkeypatch.context() as patch:
        patch.setattr(Logistic, "predict_proba", dying)
        for work in (tasklab.evaluate, tasklab.predict):
            sizes.clear()
            with pytest.raises(KeyboardInterrupt):
                work(run, name)
            assert stored_pieces()
            scored = work(run, name)
            assert len(sizes) == 6
            if work is tasklab.evaluate:
                pieces = cell_of(scored.iloc[0])
    assert pieces.metrics == pytest.approx(whole.metrics)
    assert pieces.intervals == {
        name: pytest.approx(bounds) for name, bounds in whole.intervals.items()
    }
    cli("predict", run.path, name, "-o", "pieces.csv", "--trust", "parts")
    pd.testing.assert_frame_equal(pd.read_csv("pieces.csv"), pd.read_csv("whole.csv"))
    assert not stored_pieces()


def test_an_id_that_two_pieces_share_is_refused(run, monkeypatch):
    monkeypatch.setattr(reader, "LARGE_BYTES", 100)
    monkeypatch.setattr(reader, "PIECE_ROWS", 5)
    write_jsonl("twice.jsonl", make_rows(10, 9) + make_rows(1, 8))
    with pytest.raises(UserError, match="line 11: the id 0 is already used"):
        tasklab.predict(run, "twice.jsonl")


@pytest.mark.parametrize(("names", "human"), [(("real", "gpt", "llama"), "real"), ((5, 0, 1), "5")])
def test_generators_are_told_apart_whatever_the_human_label_is(names, human, quick_run):
    for seed, split in enumerate(("train", "test")):
        rows = make_rows(90, seed, classes=3, tilt=1.5)
        write_jsonl(
            f"{split}.jsonl", [{"text": r["text"], "label": names[r["label"]]} for r in rows]
        )
    run = quick_run("dataset.dev=null", f"dataset.human={human}", "cv=none")
    frame = tasklab.evaluate(run, "test.jsonl", human=human)
    assert frame["accuracy"][0] == run.metrics["test"]["accuracy"]


def test_an_attacked_copy_is_left_out_even_before_its_original(run, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_ROWS", 10)
    clean = [row | {"group": row["id"], "attack": "none"} for row in read_jsonl("train.jsonl")[:10]]
    pairs = zip(clean, make_rows(10, 8), strict=True)
    copies = [
        row | {"id": 99 + row["id"], "text": new["text"], "attack": "reword"} for row, new in pairs
    ]
    others = [row | {"id": 200 + row["id"]} for row in make_rows(10, 9)]
    for rows in (clean + copies + others, copies + others + clean):
        assert tasklab.evaluate(run, rows)["left_out"][0] == 20


def test_a_column_that_comes_late_in_a_streamed_file_is_not_lost_in_silence(run, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_ROWS", 10)
    monkeypatch.setattr(reader, "LARGE_BYTES", 1)
    rows = make_rows(20, 9)
    write_jsonl("late.jsonl", [*rows[:-1], rows[-1] | {"attack": "case"}])
    with pytest.raises(UserError, match="line 20: earlier rows lack 'attack'"):
        tasklab.evaluate(run, "late.jsonl")


def test_spans_are_labels_for_any_detector(run):
    rows = [
        {"text": row["text"], "spans": [[0, 7]] * row["label"]} for row in read_jsonl("test.jsonl")
    ]
    assert tasklab.evaluate(run, rows)["accuracy"][0] == run.metrics["test"]["accuracy"]
