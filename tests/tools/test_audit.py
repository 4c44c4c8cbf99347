"""tasklab audit"""

import json
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from helpers import make_rows, read_jsonl, write_jsonl, write_track
from scipy.stats import binomtest, ks_2samp
from sklearn.metrics import roc_auc_score

import tasklab
from tasklab.evaluation.metrics import Ranking
from tasklab.record.evaluation import Evaluated
from tasklab.tools.audit.measures import auroc_bound, variation

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def run(files, shared_run):
    return shared_run(*files)


@pytest.fixture
def audit(run, cli, tiny):
    def call(rows, *options, fails=False):
        write_jsonl("rows.jsonl", rows)
        command = ["audit", run.path, "rows.jsonl", "-o", "out", "--sbert", tiny.encoder]
        printed = cli(*command, "--attacks", "none", *options, fails=fails)
        return printed if fails else json.loads(Path("out/audit.json").read_text())

    return call


def scores_of(run, rows):
    return np.array([own["score"] for own in run.detector.predict([row["text"] for row in rows])])


def test_each_figure_follows_from_the_attacked_texts_that_are_saved(audit, run):
    rows = make_rows(80, seed=7, tilt=1.5)
    report = audit(rows, "--attacks", "homoglyph,article", "--strength", "1", "--fpr", "0.1")
    clean, disguised, _ = report["attacks"]
    saved = read_jsonl("out/attacked/homoglyph-1.jsonl")
    assert sorted(row["id"] for row in saved) == list(range(80))
    for row in saved:
        assert (row["text"] == rows[row["id"]]["text"]) == (row["label"] == 0)

    scores, labels = scores_of(run, saved), np.array([row["label"] for row in saved])
    threshold = np.sort(scores[labels == 0])[-5]
    assert report["threshold"]["score"] == threshold
    assert 0 < disguised["recall"]["value"] == (scores[labels == 1] > threshold).mean() < 1
    assert disguised["auroc"]["value"] == pytest.approx(roc_auc_score(labels, scores))
    low, high = disguised["auroc"]["interval"]
    assert low < disguised["auroc"]["value"] < high
    assert (disguised["changed"], disguised["similarity"]) == (40, 1)
    assert disguised["recall"] == clean["recall"]
    assert [point["words"] for point in report["length"]] == [25]


def test_a_file_is_reported_by_its_own_attack_column(audit):
    rows = [row | {"group": row["id"], "model": None} for row in make_rows(40, seed=7)]
    pairs = zip(rows[::2], rows[1::2], strict=True)
    copies = [b | {"id": f"c{b['id']}", "text": a["text"], "Attack": MARKUP} for a, b in pairs]
    clean, swapped = audit([*rows, *copies])["attacks"]
    assert (clean["texts"], swapped["texts"], swapped["attack"]) == (20, 20, MARKUP)
    assert swapped["auroc"]["value"] == 0.5 < clean["auroc"]["value"]
    assert swapped["similarity"] < 1
    page = BeautifulSoup(Path("out/audit.html").read_text(), "html.parser")
    assert not page.find("script")
    assert MARKUP in page.text
    assert "only a lower bound" in page.text


def test_a_human_only_file_shows_who_is_accused_and_whether_length_explains_it(audit):
    seeming = make_rows(60, seed=7, tilt=50)
    human, machine = ([row["text"].split() for row in seeming[side::2]] for side in (0, 1))
    short = [{"text": " ".join(words[:15]), "Home Town": "short"} for words in machine]
    pairs = zip(machine, human, strict=True)
    long = [{"text": " ".join(a[1:16] + 3 * b), "Home Town": "long"} for a, b in pairs]
    assert "--all-human" in audit(short + long, fails=True)
    report = audit(short + long, "--all-human", "--by", "Home Town")
    assert report["attacks"] == report["length"] == []
    by = report["false_accusations"]["by"]["home_town"]
    assert by["equal_words"] == 15
    rates = {k: [v["whole"], v["at_equal_length"]] for k, v in by["groups"].items()}
    assert [rate["flagged"] for rate in rates["short"] + rates["long"]] == [30, 30, 0, 30]
    assert rates["long"][0]["interval"] == pytest.approx(
        binomtest(0, 30).proportion_ci(method="wilson")
    )
    assert report["false_accusations"]["by_length"]["0 to 24"]["of"] == 30


def test_a_machine_only_file_has_recall_and_no_threshold(audit):
    report = audit(make_rows(20, seed=7)[1::2], "--attacks", "case")
    assert report["threshold"] is None
    assert [(own["auroc"], own["own_recall"]["of"]) for own in report["attacks"]] == [
        (None, 10)
    ] * 3


def test_training_texts_are_left_out(audit):
    rows = read_jsonl("train.jsonl")
    assert "trained on every text" in audit(rows, fails=True)
    report = audit(rows[:30] + [row | {"id": f"n{row['id']}"} for row in make_rows(10, seed=7)])
    assert (report["humans"], report["machines"]) == (5, 5)
    assert "30 texts that the detector was trained on" in report["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--attacks", "typo"], "each item one of edits, all, none, homoglyph"),
        (["--attacks", "case", "--strength", "20"], "from 0 to 1"),
        (["--by", "school"], "no human row has a value"),
        (["--all-human"], "has several labels"),
        (["-o", "rows.jsonl"], "is a file"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(options, message, audit):
    assert message in audit(make_rows(10, seed=7), *options, fails=True)
    assert not list(Path("out").glob("*"))


def test_the_statistics_equal_the_libraries_and_respect_the_bound():
    generator = np.random.default_rng(0)
    human, machine = generator.integers(0, 9, 50), generator.integers(3, 12, 70)
    auroc = Ranking(np.arange(120) >= 50, np.r_[human, machine]).auroc()
    assert auroc == pytest.approx(roc_auc_score([0] * 50 + [1] * 70, [*human, *machine]))
    assert variation(human, machine) == pytest.approx(ks_2samp(human, machine).statistic)
    assert auroc < auroc_bound(variation(human, machine)) < 1


def test_a_label_group_or_attack_that_is_typed_another_way_is_the_same_one(audit):
    rows = [row | {"l1": "Urdu", "attack": None} for row in make_rows(12, seed=7)]
    for row in rows:
        row["label"] = ["human", "machine"][row["label"]]
    rows[1]["attack"] = rows[3]["attack"] = "dipper"
    clean = audit(rows, "--by", "l1")
    rows[2] |= {"label": "Human.", "l1": "urdu"}
    rows[3]["attack"] = "DIPPER"
    assert audit(rows, "--by", "l1") == clean


def test_an_attack_that_raises_recall_is_not_called_the_lowest(audit, cli):
    rows = make_rows(60, seed=7, tilt=1.2)
    strong = [row | {"id": 100 + row["id"], "attack": "dipper"} for row in make_rows(20, 8)[1::2]]
    report = audit(rows + strong)
    assert report["attacks"][1]["recall"]["value"] > report["attacks"][0]["recall"]["value"]
    page = Path("out/audit.html").read_text()
    assert "No attack lowers recall" in page
    assert "lowest" not in page.partition("<h2>")[0]


def test_recall_at_a_rate_that_too_few_humans_cannot_show_is_undefined(audit):
    (clean,) = audit(make_rows(30, seed=7))["attacks"]
    assert clean["recall"] is None
    assert clean["auroc"]["value"] > 0.9


def evaluated(run, **options):
    return Evaluated.open(Path(tasklab.evaluate(run, "rows.jsonl", **options)["path"][0]))


def test_a_run_an_evaluation_and_an_audit_agree_on_grouped_and_copied_rows(audit, run, files):
    rows = [row | {"group": f"g{row['id'] // 3}"} for row in make_rows(90, seed=7, tilt=1.2)]
    rows += [row | {"id": 100 + row["id"]} for row in rows[:20]]
    write_jsonl("test.jsonl", rows[::-1])
    record = tasklab.run([*files, "+experiment=tfidf_nb", "cv=none"]).record
    report = audit(rows, "--no-lengths")
    (clean,), cell = report["attacks"], evaluated(run).record
    audited = {"fpr": report["false_accusations"]["all"], "recall": clean["own_recall"]}
    audited |= {"auroc": clean["auroc"], "recall_at_5pct_fpr": clean["recall"]}
    for name, rate in audited.items():
        assert 0 < rate["value"] == cell.metrics[name] == record.metrics["test"][name] < 1
        assert rate["interval"] == cell.intervals[name] == record.intervals["test"][name]


def test_copies_of_a_few_humans_fix_no_threshold(audit):
    rows = [row | {"id": None} for row in make_rows(20, seed=7, tilt=50)] * 10
    report = audit(rows, "--no-lengths")
    assert report["threshold"] is report["attacks"][0]["recall"] is None
    assert report["false_accusations"]["all"]["interval"] == pytest.approx([0, 0.2775], abs=1e-4)


def test_what_is_left_of_a_side_that_was_trained_on_gives_no_rate(audit):
    rows = read_jsonl("train.jsonl")[::2] + make_rows(21, 9)[1::2] + make_rows(1, 8)
    report = audit([row | {"id": None} for row in rows])
    assert report["false_accusations"] is report["attacks"][0]["auroc"] is None
    assert "1 further human texts" in report["notes"][1]


def test_a_detector_that_names_generators_flags_the_same_texts_everywhere(cli, tiny):
    run = tasklab.run([*write_track("subtask_b"), "+experiment=tfidf_nb", "cv=none"])
    rows = make_rows(60, seed=7, tilt=1.2)
    write_jsonl("rows.jsonl", rows)
    cli("audit", run.path, "rows.jsonl", "-o", "out", "--sbert", tiny.encoder, "--attacks", "none")
    audited = json.loads(Path("out/audit.json").read_text())["false_accusations"]["all"]
    predicted = run.detector.predict([row["text"] for row in rows], judge_all=True)
    flags = [int(row["label"] != 0) for row in predicted]
    assert flags != [int(row["score"] > 0.5) for row in predicted]
    stored = evaluated(run, binary=True)
    assert [row["label"] for row in stored.rows()] == flags
    assert audited["value"] == stored.record.metrics["fpr"] == pytest.approx(np.mean(flags[::2]))


def test_a_wrong_encoder_is_named_by_its_option(audit):
    Path("empty").mkdir()
    options = ["--attacks", "case", "--sbert", "empty"]
    assert audit(make_rows(20, seed=7), *options, fails=True).startswith("Error: --sbert: ")
