"""A detector does not judge a text of a language or a length that it never learnt."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import make_mixed_rows, read_jsonl, write_jsonl
from prose import prose, prose_rows

import tasklab
from tasklab.attacks.edits import EDITS
from tasklab.data.task import BOUNDARY
from tasklab.detectors.description import Scope

OUTSIDE = {
    "": "too_short",
    " ": "too_short",
    "My sister found a broken chair.": "too_short",
    prose(1, "ru", machine=True): "language",
    prose(1, "de", machine=True): "language",
    f"{prose(1)} {prose(1, 'de')}": "language",
}
SCAN = ["--min-words", 20, "--min-sentences", 2, "-o", "scan.jsonl"]


def train(rows, *overrides):
    write_jsonl("train.jsonl", rows)
    common = ["+experiment=tfidf_nb", "dataset=files", "dataset.train=train.jsonl", "cv=none"]
    return tasklab.run([*common, *overrides])


@pytest.fixture
def english():
    return train(prose_rows(60))


def test_predict_abstains_outside_the_scope_unless_told_to_judge_all(english, cli):
    write_jsonl("new.jsonl", [{"text": text} for text in (*OUTSIDE, prose(900, machine=True))])
    cli("predict", english.path, "new.jsonl", "-o", "out.jsonl")
    *spared, judged = read_jsonl("out.jsonl")
    assert [row["abstained"] for row in spared] == list(OUTSIDE.values())
    assert {(row["label"], row["score"]) for row in spared} == {(0, None)}
    assert (judged["label"], judged.get("abstained")) == (1, None)
    assert english.detector.predict(list(OUTSIDE)) == spared
    cli("predict", english.path, "new.jsonl", "-o", "out.jsonl", "--judge-all")
    assert all(row["score"] is not None for row in read_jsonl("out.jsonl"))


def test_a_benchmark_labels_every_row_and_counts_those_outside(capsys):
    write_jsonl("test.jsonl", [{"text": text, "label": 0} for text in OUTSIDE])
    run = train(prose_rows(60), "dataset.test=test.jsonl")
    assert all(row["score"] is not None for row in run.predictions("test"))
    assert run.result["scope"]["languages"] == ["en"]
    assert run.result["outside_scope"] == {"test": {"too_short": 3, "language": 3}}
    assert "3 too short, 3 in a language that it did not learn" in capsys.readouterr().out


def test_the_scope_follows_the_human_training_texts():
    posts = prose_rows(40, sentences=1) + prose_rows(40, 40, sentences=1, language="de")
    posts += [row | {"label": 1} for row in prose_rows(40, 80, language="ru")]
    texts = [prose(900, language, sentences=1) for language in ("en", "de", "ru")]
    rows = train(posts).detector.predict([*texts, "ok"])
    assert [row.get("abstained") for row in rows] == [None, None, "language", "too_short"]


@pytest.mark.parametrize("attack", EDITS)
def test_no_typing_attack_moves_english_out_of_scope(attack):
    texts = EDITS[attack]([prose(seed) for seed in range(10)], 1, 0)
    assert not any(map(Scope(20, ["en"]).abstention, texts))


def test_an_unjudged_text_has_no_machine_word():
    (row,) = make_mixed_rows(1)
    assert BOUNDARY.abstention_row(0, row["text"], "language")["label"] == len(row["text"].split())


def test_a_frame_or_a_series_gives_a_row_for_each_of_its_own_under_its_index(english):
    texts = [prose(900), "ok", prose(901, machine=True)]
    frame = pd.DataFrame({"Text": texts, "class": "x"}, index=["c", "a", "b"])
    expected = english.detector.predict(texts)
    for given in (frame, frame["Text"]):
        rows = english.detector.predict(given)
        assert list(rows.index) == ["c", "a", "b"]
        assert list(rows["label"]) == [0, 0, 1]
        assert rows.loc["b", "score"] == expected[2]["score"]
        assert rows.loc["a", "abstained"] == "too_short"
    assert english.detector.predict_proba(frame).shape == (3, 2)
    for wrong in (frame[["class"]], {"text": texts}):
        with pytest.raises(tasklab.UserError):
            english.detector.predict(wrong)


def test_scan_judges_only_the_languages_of_both_the_detector_and_the_calibration(cli):
    run = train(prose_rows(40) + prose_rows(40, 40, language="de"))
    known = [prose(seed) for seed in range(100, 130)] + [prose(1, "ru"), prose(130, "de")]
    write_jsonl("known.jsonl", [{"text": text} for text in known])
    texts = [prose(900, code, 20, machine=True) for code in ("en", "de", "ru")]
    write_jsonl("new.jsonl", [{"text": text} for text in [*texts, prose(901, sentences=20)]])

    def verdicts(*options):
        cli("scan", run.path, "new.jsonl", *SCAN, *options)
        return [row["verdict"] for row in read_jsonl("scan.jsonl")]

    assert verdicts() == ["uncalibrated", "uncalibrated", "language", "uncalibrated"]
    calibrated = verdicts(
        "--calibrate", "known.jsonl", "--fpr", 0.05, "--save-calibration", "c.json"
    )
    assert calibrated == ["machine", "language", "language", "not_flagged"]
    assert len(json.loads(Path("c.json").read_text())["texts"]) == 30
    assert read_jsonl("scan.jsonl")[1]["score"] is None
    assert verdicts("--calibration", "c.json") == calibrated
    assert "language" not in verdicts("--calibration", "c.json", "--judge-all")


def test_learners_english_is_judged_and_other_languages_are_spared(real_data):
    def foreign_share(name, keep):
        rows = read_jsonl(real_data / f"wide/tests/{name}.jsonl.gz")
        foreign = [Scope(1, ["en"]).is_foreign(row["text"]) for row in rows if keep(row)]
        return sum(foreign) / len(foreign)

    assert foreign_share("learners", lambda _: True) <= 0.01
    assert foreign_share("other_languages", lambda row: row["source"] != "code") >= 0.98
