"""The rules that make a score trustworthy, checked on whole runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import make_rows, read_jsonl, write_jsonl, write_track
from parts import Logistic, WordShares
from tiny_models import small

import tasklab
from tasklab.context import current
from tasklab.data.corpus import hold_out
from tasklab.experiment.configs import options, shipped_dir
from tasklab.heads import mlp

SPLITS = ("cv", "dev", "test")


PAPER = ("glove", "ngram", "sbert", "sbert_glove", "sbert_ngram", "roberta")
RANKED = ("general", "general_fast", "profile")
RELEASED = ("openai_detector", "radar")


def all_predictions(run):
    return [run.predictions(split) for split in SPLITS]


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    """As in a sweep, the experiments then share their baselines and their models' passes."""
    return f"cache_dir={tmp_path_factory.mktemp('cache')}"


@pytest.mark.parametrize(
    "experiment", [e for e in options("experiment", shipped_dir()) if "boundary" not in e]
)
def test_every_experiment_runs_and_its_saved_detector_predicts_the_same(
    experiment, files, tiny, shared_cache, monkeypatch
):
    for seed, (split, count) in enumerate({"train": 40, "dev": 6, "test": 10}.items()):
        write_jsonl(f"{split}.jsonl", make_rows(count, seed))
    run = tasklab.run([*files, *small(experiment, tiny), shared_cache])
    assert set(run.metrics) == set(SPLITS)
    assert run.result["detector"]["normalise"] == (experiment not in PAPER + RELEASED)
    assert [len(rows) for rows in all_predictions(run)] == [40, 6, 10]
    if experiment in PAPER:
        curves = run.result["curves"]
        assert set(curves) == {"fold1", "fold2", "refit"}
        assert set(curves["refit"][0]) == {"epoch", "train_loss", "val_loss", "val_accuracy"}

    moved = shutil.move(run.path, "elsewhere")
    monkeypatch.setenv("TASKLAB_CACHE", "another-cache")
    again = tasklab.load_run(moved).detector.predict([r["text"] for r in read_jsonl("test.jsonl")])
    stored = read_jsonl("elsewhere/predictions/test.jsonl")
    if experiment in RANKED or experiment.startswith("passage"):
        assert not any("probabilities" in row for row in again)
        assert all(("percentile" in row) == (experiment in RANKED) for row in again)
        again, stored = ([(row["label"], row["score"]) for row in rows] for rows in (again, stored))
    assert again == stored


def test_shuffled_labels_give_chance_and_true_labels_do_not():
    rows = make_rows(400)
    # Every text twice: were copies to straddle folds, the network would recall their labels.
    shuffled = np.random.default_rng(0).permutation([row["label"] for row in rows]).tolist()
    noise = [
        {"text": row["text"], "label": label} for row, label in zip(rows, shuffled, strict=True)
    ]
    write_jsonl("true.jsonl", rows)
    write_jsonl("noise.jsonl", noise * 2)
    common = ["dataset=files", "+experiment=glove", "glove.source=trained", "glove.dim=32"]
    common.append("cv.folds=3")
    real, chance = (tasklab.run([*common, f"dataset.train={n}.jsonl"]) for n in ("true", "noise"))
    assert real.metrics["cv"]["accuracy"] > 0.9
    assert chance.metrics["cv"]["accuracy"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("limit", ["null", "21"])
def test_flipping_the_test_labels_changes_no_prediction(limit, files, tiny):
    overrides = [*files, *small("sbert_glove", tiny), f"dataset.limit={limit}"]
    first = tasklab.run(overrides)
    flipped = [r | {"label": 1 - r["label"], "model": None} for r in read_jsonl("test.jsonl")]
    write_jsonl("test.jsonl", flipped)
    second = tasklab.run(overrides)
    assert second.path != first.path
    assert all_predictions(second) == all_predictions(first)
    assert second.metrics["test"]["accuracy"] == pytest.approx(
        1 - first.metrics["test"]["accuracy"]
    )


def test_nothing_fitted_sees_the_scored_fold(quick_run, files, monkeypatch):
    rows = [row | {"group": f"g{row['id'] // 4}"} for row in make_rows(80)]
    write_jsonl("train.jsonl", rows)
    seen, early_stopping = {}, {}

    class Spy(WordShares):
        def fit(self, rows):
            assert not hasattr(self, "is_fitted"), "a component was carried over from another fold"
            self.is_fitted = True
            seen[current().stage] = set(rows["text"])

    def spied_hold_out(labels, units, *rest, real=hold_out):
        kept, held = real(labels, units, *rest)
        assert not set(units[kept]) & set(units[held])
        early_stopping[current().stage] = len(labels)
        return kept, held

    monkeypatch.setattr("tasklab.training.heads.hold_out", spied_hold_out)
    monkeypatch.setattr("tasklab.detectors.components.class_digest", lambda _: "spy")
    run = quick_run("trainer.max_epochs=1", features=Spy(), head=mlp.Mlp())
    folds = [row["fold"] for row in run.truth("cv")]
    for number in range(1, 6):
        scored = {row["group"] for row, fold in zip(rows, folds, strict=True) if fold == number}
        allowed = {row["text"] for row in rows if row["group"] not in scored}
        assert seen[f"fold{number}"] == allowed
        assert early_stopping[f"fold{number}"] == len(allowed) == 64
    assert seen["refit"] == {row["text"] for row in rows}


def test_a_fold_is_predicted_as_by_a_run_that_never_had_its_rows(files, tiny):
    overrides = [*small("sbert_ngram", tiny), "dataset=files"]
    whole = tasklab.run([*overrides, "dataset.train=train.jsonl"])
    rows, in_first = read_jsonl("train.jsonl"), [r["fold"] == 1 for r in whole.truth("cv")]
    write_jsonl("rest.jsonl", [row for row, first in zip(rows, in_first, strict=True) if not first])
    write_jsonl("fold.jsonl", [row for row, first in zip(rows, in_first, strict=True) if first])
    blind = tasklab.run([*overrides, "dataset.train=rest.jsonl", "dataset.test=fold.jsonl"])
    scored = [row for row, first in zip(whole.predictions("cv"), in_first, strict=True) if first]
    assert blind.predictions("test") == scored


@pytest.mark.parametrize("experiment", ["sbert_glove", "sbert_ngram"])
def test_cold_and_warm_cache_give_the_same_predictions(experiment, files, tiny, monkeypatch):
    overrides = [*files, *small(experiment, tiny)]
    cold = all_predictions(tasklab.run(overrides))
    stored = sorted(Path("cache").rglob("*.safetensors"))
    monkeypatch.delattr("tasklab.features.sbert.Sbert._load")
    assert all_predictions(tasklab.run([*overrides, "force=true"])) == cold
    assert sorted(Path("cache").rglob("*.safetensors")) == stored


def test_seed_moves_training_and_split_seed_moves_folds(quick_run):
    base, seeded, resplit = (
        quick_run("trainer.max_epochs=1", "cv.folds=2", change, head=mlp.Mlp())
        for change in ("seed=0", "seed=1", "split_seed=1")
    )
    assert seeded.truth("cv") == base.truth("cv") != resplit.truth("cv")
    assert seeded.predictions("test") != base.predictions("test") == resplit.predictions("test")


def test_cv_metrics_follow_from_the_stored_predictions(quick_run):
    run = quick_run(features=WordShares(3))
    right = np.array(
        [
            p["label"] == t["label"]
            for p, t in zip(run.predictions("cv"), run.truth("cv"), strict=True)
        ]
    )
    folds = np.array([row["fold"] for row in run.truth("cv")])
    assert 0.5 < run.metrics["cv"]["accuracy"] == right.mean() < 1
    assert [f["accuracy"] for f in run.result["folds"]] == [
        right[folds == n].mean() for n in range(1, 6)
    ]
    assert set(run.result["slices"]["test"]) == {"source", "generator", "length"}
    assert (
        run.result["slices"]["test"]["generator"]["human"]["undefined"]["auroc"]
        == "no machine rows"
    )


def test_an_unlabelled_test_split_is_predicted_and_has_no_metrics(quick_run):
    run = quick_run(*write_track("subtask_a", gold=False))
    assert set(run.metrics) == {"cv", "dev"}
    assert [row["id"] for row in run.predictions("test")] == list(range(100, 172, 3))


def test_a_class_missing_from_train_is_reported_and_never_predicted(quick_run, capsys):
    run = quick_run(*write_track("subtask_b", train_classes=5))
    assert "'dolly' has 3 dev rows and none in train" in capsys.readouterr().out
    assert {row["probabilities"]["dolly"] for row in run.predictions("dev")} == {0}
    assert run.result["per_class"]["dev"]["dolly"] == {
        "rows": 3,
        "precision": None,
        "recall": 0,
        "f1": 0,
    }


def test_a_missing_class_in_the_middle_keeps_the_other_labels(quick_run):
    write_jsonl("train.jsonl", [row for row in make_rows(120, 0, 4, tilt=9) if row["label"] != 1])
    write_jsonl("test.jsonl", make_rows(20, 1, 4, tilt=9))
    run = quick_run("dataset.dev=null", "cv=none")
    assert np.diagonal(run.result["confusion"]["test"]).tolist() == [5, 0, 5, 5]


def test_overlap_with_train_is_recorded_and_printed(quick_run, capsys):
    copies = [
        row | {"id": f"c{row['id']}", "text": row["text"].upper() + "\n"} for row in make_rows(4)
    ]
    write_jsonl("test.jsonl", make_rows(6, seed=5) + copies)
    assert quick_run("cv=none").result["overlap"]["test"]["texts"] == 4
    assert "4 of 10 test texts are also in train" in capsys.readouterr().out


def test_normalisation_is_saved_with_the_detector(quick_run):
    typed, plain = "b\u200ban  \uff42en\nbin", "ban ben bin"
    for normalise in (True, False):
        detector = quick_run(f"normalise={normalise}", "cv=none").detector
        first, second = (row["score"] for row in detector.predict([typed, plain], judge_all=True))
        assert (first == second) is normalise


def test_the_formatting_baseline_collapses_when_a_source_is_held_out(quick_run, capsys):
    rows = make_rows(120)
    for row in rows:
        if (row["label"] == 0) == (row["source"] == "domain0"):
            row["text"] = row["text"].replace(" ", "\n")
        row["text"] += " " * (row["source"] == "domain0")
    write_jsonl("train.jsonl", rows)
    assert quick_run().result["baselines"]["cv"]["formatting"] > 0.9
    assert "formatting only" in capsys.readouterr().out
    held_out = quick_run("cv=by_source", head=Logistic())
    assert held_out.result["baselines"]["cv"]["formatting"] < 0.1
    assert held_out.metrics["cv"]["accuracy"] > 0.9


@pytest.mark.parametrize("name", ["demo_a", "demo_b"])
def test_the_demo_gives_nothing_away(name, quick_run, capsys):
    run = quick_run(f"dataset={name}")
    assert "built-in demo" in capsys.readouterr().out
    assert run.result["overlap"] == {s: {"texts": 0, "groups": 0} for s in ("dev", "test")}
    for split in run.result["dataset"]["splits"].values():
        assert len(set(split["class_counts"].values())) == 1
    baseline = run.result["baselines"]["cv"]
    assert baseline["formatting"] < baseline["majority"] + 0.08
