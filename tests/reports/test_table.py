import csv
import io
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from helpers import compile_latex, make_rows, write_jsonl, write_track
from parts import Logistic, WordShares

import tasklab
from tasklab.benchmarks.semeval.dataset import TRACKS, paper_method, rank
from tasklab.context import current
from tasklab.experiment.configs import quoted
from tasklab.heads.mlp import Mlp

HOSTILE = "=1+1|<script>alert(1)</script>\\input{x}%&_[a](b)\x1b[2J"


def test_seeds_are_pooled_and_differing_settings_get_a_column(quick_run, cli):
    def run(words, seed):
        head = Mlp(learning_rate=0.01)
        return quick_run(
            f"seed={seed}", "trainer.max_epochs=3", features=WordShares(words), head=head
        )

    seeds = [run(1, seed) for seed in range(3)]
    weak = [seed.metrics["cv"]["accuracy"] for seed in seeds]
    run(40, 0)
    best, other = tasklab.table().to_dict("records")
    assert (best["WordShares.words"], best["best"], best["seeds"]) == (40, True, 1)
    assert (other["WordShares.words"], other["best"], other["seeds"]) == (1, False, 3)
    assert (other["cv_accuracy"], other["cv_sd"]) == pytest.approx(
        (np.mean(weak), np.std(weak, ddof=1))
    )
    assert other["cv_p"] < 0.01
    assert not {"seed", "head.learning_rate", "rank"} & set(best)
    output = cli("table")
    for expected in (
        "WordShares.words",
        "worse",
        "\u00b1",
        "(majority class)",
        "(formatting only)",
    ):
        assert expected in output
    assert pd.isna(other["run"])
    for number, seed in enumerate(seeds):
        assert other[f"run_seed_{number}"] == str(seed.path)
        assert f"seed {number}: {seed.record.hash}" in output
    (axes, _) = sorted(tasklab.plot("confusion").axes, key=lambda axes: -len(axes.get_title()))
    assert "mean of seeds 0, 1, 2" in axes.get_title().replace("\n", " ")
    counts = np.mean([seed.result["confusion"]["test"] for seed in seeds], axis=0).ravel()
    assert [float(text.get_text()) for text in axes.texts] == pytest.approx(counts, abs=0.05)


def test_runs_of_different_code_are_not_pooled(quick_run, monkeypatch):
    quick_run()
    monkeypatch.setattr("tasklab.detectors.components.class_digest", lambda _: "edited")
    quick_run("seed=1")
    table = tasklab.table()
    assert list(table["seeds"]) == [1, 1]
    assert table["version"].nunique() == 2


def test_the_best_is_never_chosen_on_test(quick_run):
    flipped = [{"text": row["text"], "label": 1 - row["label"]} for row in make_rows(30, seed=2)]
    write_jsonl("test.jsonl", flipped)
    for words in (1, 40):
        quick_run(features=WordShares(words))
    best, other = tasklab.table().to_dict("records")
    assert best["cv_accuracy"] > other["cv_accuracy"]
    assert best["test_accuracy"] < other["test_accuracy"]


def test_only_like_is_compared_with_like(quick_run, cli):
    quick_run()
    quick_run("cv=by_source")
    quick_run("dataset.limit=19")
    output = cli("table")
    assert "train (80 train from train.jsonl, 20 dev from dev.jsonl" in output
    assert "train (19 train" in output
    assert "The best is chosen on dev" in output


def test_published_scores_stand_only_beside_the_complete_official_files(files, cli, monkeypatch):
    overrides = [
        *write_track("subtask_a"),
        "+experiment=ngram",
        "ngram.dim=4",
        "trainer.max_epochs=1",
    ]
    assert "not SemEval scores" in cli(*overrides, "results_dir=small", "cache_dir=small")
    assert "rank" not in tasklab.table("small")
    monkeypatch.setitem(
        TRACKS, "subtask_a", replace(TRACKS["subtask_a"], official_rows=(60, 18, 24))
    )
    assert "Wei (2024) reports 82.1 in random CV and 61.4 on test" in cli(*overrides)
    (row,) = tasklab.table().to_dict("records")
    assert (row["paper_cv"], row["paper_test"]) == pytest.approx((0.821, 0.614))
    assert row["rank"] == rank("subtask_a", {"accuracy": row["test_accuracy"]})
    assert "not SemEval scores" in cli(*overrides, "dataset.train_limit=40")


def test_ranks_and_the_papers_names():
    assert [rank("subtask_a", {"accuracy": a}) for a in (0.99, 0.9688, 0.9687, 0)] == [
        *("1 of 125", "1 of 125", "2 of 125", "125 of 125")
    ]
    glove = {"features": "glove", "head": "mlp", "head.hidden_layers": 1, "glove.dim": 200}
    assert paper_method(glove | {"glove.source": "stanford"}) == "GloVe 200d"
    assert paper_method(glove | {"glove.source": "trained"}) is None


@pytest.fixture
def hostile_run(quick_run):
    rows = make_rows(60, classes=3, tilt=1)
    names = ["human", HOSTILE, "other"]
    for split in ("train", "dev", "test"):
        changed = [
            {
                "id": f"{HOSTILE}{r['id']}",
                "text": HOSTILE + r["text"],
                "label": names[r["label"]],
                "source": HOSTILE,
            }
            for r in rows
        ]
        write_jsonl(f"{split}.jsonl", changed)
    return quick_run(f"dataset.name={quoted(HOSTILE)}", "quote_texts=true")


def test_the_report_is_self_contained_and_keeps_text_as_text(hostile_run):
    page = BeautifulSoup((hostile_run.path / "report.html").read_text(), "html.parser")
    assert not page.select("script, link, img, iframe, [src], [href]")
    assert all(quote.text.startswith(HOSTILE) for quote in page.select("blockquote"))
    assert len(page.select("blockquote")) >= 10
    assert len(page.select("svg polyline")) == 6
    headings = {heading.text for heading in page.select("h2, h3")}
    assert {"Scores", "Folds", "Reliability", "Confusion matrices", "Slices"} <= headings
    assert f"{100 * hostile_run.metrics['cv']['accuracy']:.1f} [" in page.text


def test_every_format_keeps_text_as_text(hostile_run, cli):
    assert "\x1b" not in cli("table")
    (row,) = csv.DictReader(io.StringIO(cli("table", "--format", "csv")))
    assert row["dataset"] == "'" + HOSTILE
    assert float(row["cv_accuracy"]) == hostile_run.metrics["cv"]["accuracy"]
    page = BeautifulSoup(cli("table", "--format", "html"), "html.parser")
    assert not page.select("script")
    assert "<script>" in page.h2.text
    latex = cli("table", "--format", "latex")
    assert "\\input" not in latex
    assert not re.search(r"(?<!\\)[%_]", latex)
    assert not re.search(r"(?<!\\)<|\]\(", cli("table", "--format", "markdown"))


def test_a_plain_and_an_augmented_run_are_told_apart(files):
    for more in ([], ["augment.attacks=[case]"]):
        tasklab.run([*files, "+experiment=tfidf_nb", "cv=none", *more])
    assert sorted(map(str, tasklab.table()["augment.attacks"])) == ["None", "['case']"]


@dataclass
class Leaning(Logistic):
    machine_odds: float = 1.0

    def predict_proba(self, features):
        scaled = super().predict_proba(features) * [1, self.machine_odds]
        return scaled / scaled.sum(axis=1, keepdims=True)


def test_a_detector_that_flags_every_human_is_not_the_best(quick_run, cli):
    # On a user's files, the threshold would be corrected for the classes' sizes.
    data, rows = write_track("subtask_a"), make_rows(600, tilt=1.5)
    train = Path("semeval", TRACKS["subtask_a"].path("train"))
    write_jsonl(train, [row for row in rows if row["label"] or row["id"] < 30])
    flags_all, fair = (quick_run(*data, head=Leaning(machine_odds=odds)) for odds in (1000, 0.05))
    assert flags_all.metrics["cv"]["fpr"] == 1
    assert flags_all.metrics["cv"]["accuracy"] > fair.metrics["cv"]["accuracy"]
    assert "recall_at_1pct_fpr" in fair.result["undefined"]["cv"]
    best, other = tasklab.table().to_dict("records")
    assert (best["run"], other["cv_balanced_accuracy"]) == (str(fair.path), 0.5)
    assert "balanced CV" in cli("table")


class BySeed(WordShares):
    def transform(self, texts):
        return super().transform(texts)[:, : self.kept]

    def fit(self, rows):
        self.kept = (1, 3, 40)[current().seed]

    def save(self, folder):
        (folder / "kept").write_text(str(self.kept))

    def load(self, folder):
        self.kept = int((folder / "kept").read_text())


def test_an_interval_and_a_test_cover_the_seeds_too(quick_run):
    scores = [quick_run(f"seed={n}", features=BySeed()).metrics["cv"]["accuracy"] for n in range(3)]
    quick_run()
    _, varying = tasklab.table().to_dict("records")
    assert max(scores) - min(scores) > 0.2
    assert varying["cv_low"] < min(scores) < max(scores) <= varying["cv_high"]
    assert varying["cv_p"] > 0.05


def test_a_sweep_over_training_sizes_is_one_table_of_named_rows(quick_run, cli):
    for size in (20, 40, "null"):
        quick_run(f"dataset.train_limit={size}", "name=mine")
    table = tasklab.table()
    assert sorted(table["train_rows"]) == [20, 40, 80]
    assert set(table["name"]) == {"mine"}
    assert cli("table").count("The best is chosen on dev") == 1
    assert quick_run("name=renamed").path == quick_run().path
    assert "renamed" in set(tasklab.table()["name"])


def test_any_metric_is_shown_and_tested_against_a_chosen_row_with_its_direction(quick_run, cli):
    write_jsonl("test.jsonl", make_rows(600, seed=2))
    for name, words in (("weak", 1), ("middling", 5), ("strong", 40)):
        quick_run(f"name={name}", features=WordShares(words))
    for metrics in ([], ["--metric", "auroc", "recall_at_1pct_fpr"]):
        lines = {
            s.split()[0]: s
            for s in cli("table", "--against", "middling", *metrics).splitlines()
            if s
        }
        assert re.search(r"better +\d+ s", lines["strong"])
        assert re.search(r"worse +\d+ s", lines["weak"])
    assert "test recall at 1% FPR" in lines["name"]
    assert "test of AUROC against middling" in lines["p"]
    assert "There are: middling, strong, weak" in cli("table", "--against", "best", fails=True)
    undefined = tasklab.table(metric="recall_at_1pct_fpr")
    assert {"test_recall_at_1pct_fpr", "test_p"} <= set(undefined)
    assert not {"cv_recall_at_1pct_fpr", "cv_p"} & set(undefined)


def test_a_table_carries_a_runs_warning_of_overlap(quick_run, cli):
    write_jsonl("test.jsonl", make_rows(10))
    quick_run()
    for _ in range(2):
        cli("table", "-o", "table.md")
    assert "10 of 10 test texts are also in train" in Path("table.md").read_text()


def test_datasets_stand_side_by_side(quick_run, cli):
    runs = [quick_run(*write_track(track), "name=mine") for track in ("subtask_a", "subtask_b")]
    (row,) = tasklab.table(side_by_side=True, metric="accuracy").to_dict("records")
    expected = {
        f"{r.record.dataset.name} test: accuracy": r.metrics["test"]["accuracy"] for r in runs
    }
    assert row == {"name": "mine"} | expected
    output = cli("table", "--side-by-side")
    assert re.search("subtask_a test AUROC +subtask_b test accuracy", output)
    assert "Each score in %" in output


def test_settings_that_look_alike_stay_two_rows(quick_run):
    for odds in (1.0, 1.0001):
        quick_run("cv=none", "name=mine", head=Leaning(machine_odds=odds))
    assert list(tasklab.table(side_by_side=True)["name"]) == ["mine #1", "mine #2"]


def test_a_column_is_the_latest_evaluation_of_one_file(quick_run):
    run, expected = quick_run("cv=none"), {}
    for year, tilt in ((2023, 1.2), (2024, 1.2), (2024, 3)):
        rows = [row | {"model": None} for row in make_rows(30, year, tilt=tilt)]
        file = write_jsonl(f"{year}/essays.jsonl", rows)
        expected[f"{file.as_posix()}: auroc"] = tasklab.evaluate(run, file)["auroc"].item()
    assert tasklab.evaluate(run, file, human="1")["auroc"].item() < 0.5
    tasklab.evaluate(run, file)
    (row,) = tasklab.table(transfer=True).to_dict("records")
    assert row == {"trained on": "train", "name": run.record.title} | expected


@pytest.mark.slow
def test_latex_compiles_within_the_page_and_holds_no_hash(hostile_run, quick_run, cli):
    runs = [hostile_run]
    for words in (1, 40):
        name = f"name={quoted(f'[{words}] {HOSTILE} a_long_name_' * 2)}"
        runs.append(quick_run(name, *write_track("subtask_a"), features=WordShares(words)))
    corpora = [write_jsonl(f"corpus_number_{n}.jsonl", make_rows(20, 10 + n)) for n in range(14)]
    cli("evaluate", runs[1].path, runs[2].path, "--trust", "parts", "--on", *corpora)
    kinds = (
        [],
        ["--metric", "auroc", "ece", "fpr"],
        ["--transfer", "--intervals"],
        ["--side-by-side"],
    )
    for number, options in enumerate(kinds * 2):
        cli("table", *options, "-o", f"{number % 4}.tex")
    tables = "\\clearpage\n".join(Path(f"{number}.tex").read_text() for number in range(4))
    assert "\\textbf" in tables
    assert not any(run.record.hash in tables for run in runs)
    assert "Overfull \\hbox" not in compile_latex(tables)
    compile_latex(tables, packages="booktabs")


def test_a_run_and_an_outside_detector_of_one_name_keep_a_row_each(quick_run):
    run = quick_run("name=mine", "cv=none")
    tasklab.evaluate({"mine": lambda texts: [1] * len(texts)}, "test.jsonl", threshold=0.5)
    frame = tasklab.table(side_by_side=True, metric="fpr").set_index("name")
    assert frame.iloc[:, 0].to_dict() == {
        "mine": run.metrics["test"]["fpr"],
        "mine (not trained here)": 1,
    }
    assert len(tasklab.plot("roc").legends[0].get_texts()) == 2


def test_errors_keep_the_scores_of_one_method_on_two_datasets_apart(quick_run):
    runs = [quick_run(*write_track(t), "name=mine", "cv=none") for t in ("subtask_a", "subtask_b")]
    tasklab.evaluate(runs, {"other": make_rows(40, 9, tilt=1.1)})
    errors = tasklab.table(transfer=True, errors=True)
    assert (errors["mine (subtask_a): score"] != errors["mine (subtask_b): score"]).all()


def test_a_corpus_is_the_same_whichever_columns_a_command_read(quick_run):
    write_jsonl("other.jsonl", [row | {"level": row["id"] % 3} for row in make_rows(40, 9)])
    tasklab.evaluate(quick_run("name=one", "cv=none"), "other.jsonl")
    tasklab.evaluate(
        quick_run("name=two", "cv=none", "seed=1", features=WordShares(3)),
        "other.jsonl",
        by="level",
    )
    frame = tasklab.table(transfer=True, against="one").set_index("name")
    assert frame["other: auroc"].notna().all()
    assert frame.loc["two", "other: auroc p"] >= 0
