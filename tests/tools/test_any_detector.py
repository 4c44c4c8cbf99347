"""Functions, files of scores, classifiers and zero-shot experiments, in place of a run."""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import WORDS, make_rows, read_jsonl, write_jsonl, write_track
from sklearn.metrics import roc_auc_score

import tasklab
from tasklab.errors import UserError
from tasklab.record.evaluation import Evaluated

MODULE = "ODD = {odd}\n\ndef score(texts):\n    return [{value} for text in texts]\n"
VALUE = "100 * sum(word in ODD for word in text.split()) / len(text.split())"
ROWS = make_rows(60, 7, tilt=1.5)


def odd_share(texts):
    return [100 * np.mean([word in WORDS[1::2] for word in text.split()]) for text in texts]


SCORES = np.array(odd_share([row["text"] for row in ROWS]))
TRUTH = np.array([row["label"] for row in ROWS])


def write_module(value=VALUE):
    sys.modules.pop("mine", None)
    Path("mine.py").write_text(MODULE.format(odd=WORDS[1::2], value=value))


def write_scores(name="api.csv", **columns):
    frame = pd.DataFrame({"id": range(len(ROWS)), "score": SCORES, **columns})
    frame.sample(frac=1, random_state=0).to_csv(name, index=False)


@pytest.fixture(autouse=True)
def essays(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_jsonl("essays.jsonl", ROWS)
    write_module()
    write_scores()
    yield
    sys.modules.pop("mine", None)


def test_a_function_and_its_scores_in_a_file_get_the_same_metrics():
    named = {"own": odd_share, "typed": "mine:score", "api": "api.csv"}
    frame = tasklab.evaluate(named, "essays.jsonl")
    assert frame["name"].tolist() == list(named)
    np.testing.assert_allclose(frame["auroc"], roc_auc_score(TRUTH, SCORES))
    assert "accuracy" not in frame

    write_scores("labelled.csv", label=np.where(SCORES > 50, "AI", "Human"))
    frame = tasklab.evaluate(["mine:score", "labelled.csv"], "essays.jsonl", threshold=50)
    np.testing.assert_allclose(frame["accuracy"], np.mean((SCORES > 50) == TRUTH))
    assert "brier" not in frame


def test_it_is_recorded_and_redone_only_when_its_code_or_file_changes(cli):
    def paths():
        return tasklab.evaluate(["mine:score", "api.csv"], "essays.jsonl")["path"].tolist()

    first = paths()
    assert paths() == first
    write_module(f"-{VALUE}")
    write_scores(score=SCORES + 1)
    assert not set(paths()) & set(first)
    table = tasklab.table().set_index("name")["essays: auroc"]
    assert table["mine:score"] == pytest.approx(1 - table["api"])
    printed = cli("evaluate", "mine:score", "api.csv", "--on", "essays.jsonl")
    assert "mine:score: Human texts score higher" in printed


def test_it_joins_the_table_of_runs_on_the_same_rows(quick_run, cli):
    run = quick_run("dataset=files", "dataset.train=train.jsonl", "dataset.test=essays.jsonl")
    write_jsonl("shuffled.jsonl", ROWS[::-1])
    cli("evaluate", "ours=mine:score", "--on", "shuffled.jsonl", "--threshold", "50")
    table = tasklab.table(against=run.record.title).set_index("name")
    gap = np.mean((SCORES > 50) == TRUTH) - run.metrics["test"]["accuracy"]
    assert table.loc["ours", "test_difference"] == pytest.approx(gap)
    assert (
        table.loc["ours", "test_difference_low"] < gap < table.loc["ours", "test_difference_high"]
    )
    assert not table.loc["ours", "best"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("1 / (text != {text!r})", "ZeroDivisionError"),
        ("float('nan') if text == {text!r} else 1", "nan"),
        ("None if text == {text!r} else 1", "nan"),
    ],
)
def test_a_failure_names_the_row(cli, value, words):
    write_module(value.format(text=ROWS[41]["text"]))
    for command in (["evaluate", "mine:score", "--on"], ["predict", "mine:score"]):
        message = cli(*command, "essays.jsonl", fails=True)
        assert "line 42 (id 41)" in message
        assert words in message


@pytest.mark.parametrize("returned", [[0.5], 0.5, "high", [[0.1, 0.9]] * 60, None])
def test_anything_but_a_score_for_each_text_is_refused(returned):
    with pytest.raises(UserError, match=r"line 1 .* one score for each"):
        tasklab.evaluate(lambda texts: returned, "essays.jsonl")


def test_what_was_scored_before_a_failure_is_not_asked_again():
    def flaky(texts):
        if Path("down").exists() and ROWS[50]["text"] in texts:
            raise ConnectionError
        with open("asked", "a") as log:
            log.write("." * len(texts))
        return odd_share(texts)

    Path("down").touch()
    with pytest.raises(UserError, match="id 50"):
        tasklab.evaluate(flaky, "essays.jsonl")
    Path("down").unlink()
    assert tasklab.evaluate(flaky, "essays.jsonl")["auroc"][0] == roc_auc_score(TRUTH, SCORES)
    assert len(Path("asked").read_text()) == 60
    tasklab.evaluate(flaky, "essays.jsonl", force=True)
    assert len(Path("asked").read_text()) == 120


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"id": range(1, 61)}, "1 missing (such as 0) and 1 unknown (such as 60)"),
        ({"score": [*SCORES[1:], None]}, "is not a score"),
        ({"label": 1 * (SCORES > 50), "score": abs(SCORES - 50)}, "not higher"),
        ({"label": TRUTH, "score": TRUTH + 1.1 * (np.arange(60) == 0)}, "true labels"),
        ({"label": "unsure"}, "neither"),
    ],
)
def test_a_doubtful_file_of_scores_is_refused(cli, columns, words):
    write_scores(**columns)
    assert words in cli("evaluate", "api.csv", "--on", "essays.jsonl", fails=True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("evaluate mine:score api.csv --on essays.jsonl --threshold 1", "whose"),
        ("evaluate mine:score --on essays.jsonl --threshold high", "a number"),
        ("evaluate mine:scor --on essays.jsonl", "Cannot import"),
        ("evaluate tfidf_svm --on essays.jsonl", "needs training"),
        ("evaluate binocular --on essays.jsonl", "Did you mean binoculars"),
        ("evaluate essays.jsonl --on essays.jsonl", "`id` and `score`"),
        ("predict api.csv essays.jsonl", "only `evaluate` and `audit`"),
    ],
)
def test_a_mistake_in_naming_is_explained(cli, arguments, words):
    assert words in cli(*arguments.split(), fails=True)


def test_an_untrained_experiment_ranks_as_its_run_does(files, tiny):
    on_test = ["dataset=files", "dataset.train=train.jsonl", "dataset.test=essays.jsonl", "cv=none"]
    named = {
        f"log_rank lm.model={tiny.lm} lm.max_tokens=32": None,
        f"hf:{tiny.classifier}": f"openai_detector classifier.model={tiny.classifier}",
    }
    for word, experiment in named.items():
        run = tasklab.run([*f"+experiment={experiment or word}".split(), *on_test])
        (row,) = tasklab.evaluate(word, "essays.jsonl").to_dict("records")
        assert row["auroc"] == pytest.approx(run.metrics["test"]["auroc"])
        # A threshold is on the statistic's own scale, as a run reports it.
        own = {} if experiment else {"threshold": run.record.fitted["threshold"]["threshold"]}
        labels = tasklab.predict(word, "essays.jsonl", **own)["label"].tolist()
        assert labels == [row["label"] for row in run.predictions("test")]


def test_predict_scan_and_explain_take_a_function(cli):
    predicted = tasklab.predict(odd_share, "essays.jsonl")
    np.testing.assert_allclose(predicted["score"], SCORES)
    assert predicted["label"].isna().all()

    def essay(label, seed):
        return " ".join(f"{row['text']}.".capitalize() for row in make_rows(28, seed)[label::2])

    write_jsonl("known.jsonl", [{"text": essay(0, seed)} for seed in range(19)])
    write_jsonl("new.jsonl", [{"text": essay(label, 100)} for label in (0, 1)])
    options = ["--calibrate", "known.jsonl", "--fpr", "0.05", "--save-calibration", "c.json"]
    cli("scan", "mine:score", "new.jsonl", *options, "--html", "scan.html")
    again = tasklab.scan("mine:score", "new.jsonl", calibration="c.json")
    assert again["verdict"].tolist() == ["not_flagged", "machine"]

    effects = tasklab.explain(odd_share, ["Ban ban ban. Ban ben ben ben ben. Ban bin."])
    assert (effects["sentence"][0], effects["effect"][0]) == ("Ban ben ben ben ben.", 30)


def test_an_evaluation_on_a_test_split_is_a_submission(cli, monkeypatch):
    write_track("subtask_a", gold=False)
    monkeypatch.setattr("tasklab.tools.evaluate.say", (said := []).append)
    on = ["--on", "subtask_a:test", "--dir", "semeval"]
    cli("evaluate", "mine:score", *on)
    (first,) = Path("results/evaluations").iterdir()
    assert "--threshold" in cli("export", first, fails=True)
    cli("evaluate", "mine:score", *on, "--threshold", "50")
    (second,) = set(Path("results/evaluations").iterdir()) - {first}
    hints = [line for line in said if line.startswith("To submit")]
    assert hints == [f"To submit: tasklab export {second}"]
    cli("export", second)
    lines = zipfile.ZipFile("submission.zip").read("subtask_a_monolingual.jsonl").splitlines()
    rows = read_jsonl(next(Path("semeval").rglob("subtaskA_monolingual.jsonl")))
    scores = odd_share([row["text"] for row in rows])
    expected = [{"id": r["id"], "label": int(s > 50)} for r, s in zip(rows, scores, strict=True)]
    assert list(map(json.loads, lines)) == expected
    path = tasklab.evaluate("mine:score", "essays.jsonl")["path"][0]
    assert "test split" in cli("export", path, fails=True)


def test_a_submission_holds_the_rows_that_were_trained_on_and_its_metrics_do_not(quick_run):
    write_track("subtask_a")
    gold = read_jsonl(next(Path("semeval/gold").iterdir()))
    write_jsonl("train.jsonl", [*make_rows(60), *gold[:4]])
    path = tasklab.evaluate(quick_run(), "subtask_a:test", dir="semeval")["path"][0]
    evaluated = Evaluated.open(Path(path))
    assert [row["id"] for row in evaluated.predictions()] == [row["id"] for row in gold]
    scored = [(row["id"], row["gold"]) for row in evaluated.rows()]
    assert scored == [(row["id"], row["label"]) for row in gold[4:]]


def test_a_stand_in_is_not_shown_as_semeval(cli):
    write_track("subtask_a")
    printed = cli("evaluate", "mine:score", "--on", "subtask_a:test", "--dir", "semeval")
    assert "not SemEval scores" in printed
    assert "not SemEval scores" in cli("table")


def test_texts_scored_elsewhere_get_the_audit_of_the_function_itself(cli, tiny):
    options = ["--attacks", "case,misspelling", "--sbert", tiny.encoder, "--by", "source"]
    cli("audit", "--write-texts", "asked.csv", "essays.jsonl", *options)
    asked = pd.read_csv("asked.csv")
    assert list(asked) == ["id", "text"]
    asked.assign(score=odd_share(asked["text"])).drop(columns="text").to_csv(
        "sent.csv", index=False
    )
    thresholds = ["--threshold", "sent=50", "--threshold", "mine:score=50"]
    detectors = ["sent.csv", "mine:score", "api.csv"]
    printed = cli("audit", *detectors, "essays.jsonl", "-o", "audit", *options, *thresholds)
    sent, own, plain = (
        json.loads(Path("audit", name, "audit.json").read_text())
        for name in ("sent", "mine_score", "api")
    )
    assert sent | {"run": ""} == own | {"run": ""}
    assert len(own["attacks"]) == 5
    assert [row["recall"] for row in plain["attacks"]] == [own["attacks"][0]["recall"]]
    assert "Detectors under attack" in printed
    assert Path("audit/attacks.tex").read_text().count("begin{tabular}") == 1
    assert Path("audit/attacks.pdf").read_bytes().startswith(b"%PDF")
    other_seed = ["audit", "sent.csv", "essays.jsonl", "-o", "again", *options, "--seed", "1"]
    assert "same options" in cli(*other_seed, fails=True)


def test_two_detectors_of_one_name_are_not_pooled_into_a_row(cli):
    write_jsonl("first.jsonl", first := make_rows(20))
    write_jsonl("second.jsonl", second := [row | {"id": f"s{row['id']}"} for row in first])
    for folder, rows, sign in (("a", first, 1), ("b", first, -1), ("c", second, 1)):
        scores = [{"id": row["id"], "score": sign * row["label"]} for row in rows]
        write_jsonl(f"{folder}/scores.jsonl", scores)
    message = cli("evaluate", "a/scores.jsonl", "b/scores.jsonl", "--on", "first.jsonl", fails=True)
    assert "Two detectors are called scores" in message
    # On different corpora they are one detector, with one threshold.
    files, corpora = ["a/scores.jsonl", "c/scores.jsonl"], ["first.jsonl", "second.jsonl"]
    assert tasklab.evaluate(files, corpora, threshold=0.5)["accuracy"].tolist() == [1, 1]


class Counting:
    def __init__(self, word):
        self.word = word

    @np.errstate(all="ignore")
    def score(self, texts):
        return [text.count(self.word) for text in texts]


def test_a_decorated_method_is_known_by_its_object_too():
    for word in WORDS[:2]:
        expected = roc_auc_score(TRUTH, Counting(word).score([row["text"] for row in ROWS]))
        frame = tasklab.evaluate(Counting(word).score, "essays.jsonl")
        assert frame["auroc"][0] == pytest.approx(expected)


def test_force_uses_no_score_from_an_attempt_that_failed():
    def signed(texts):
        sign = int(Path("sign").read_text())
        assert sign > 0 or ROWS[50]["text"] not in texts
        return sign * np.array(odd_share(texts))

    Path("sign").write_text("-1")
    with pytest.raises(UserError, match="id 50"):
        tasklab.evaluate(signed, "essays.jsonl")
    Path("sign").write_text("1")
    frame = tasklab.evaluate(signed, "essays.jsonl", force=True)
    assert frame["auroc"][0] == pytest.approx(roc_auc_score(TRUTH, SCORES))


def test_an_audit_refuses_true_labels_in_a_file_of_scores_and_the_advice_works():
    write_scores(label=TRUTH)
    with pytest.raises(UserError, match="holds the true labels"):
        tasklab.audit("api.csv", "essays.jsonl")
    audit = tasklab.audit("api.csv", "essays.jsonl", threshold=40).attrs
    assert audit["false_accusations"]["all"]["flagged"] == (SCORES[TRUTH == 0] > 40).sum()


@pytest.mark.parametrize("command", [tasklab.evaluate, tasklab.audit])
def test_ids_from_another_column_are_not_taken_for_positions(command):
    write_scores()
    shuffled = pd.DataFrame(ROWS).sample(frac=1, random_state=0)
    shuffled.rename(columns={"id": "doc"}).to_csv("essays.csv", index=False)
    with pytest.raises(UserError, match="--column id=NAME"):
        command("api.csv", "essays.csv")
    frame = command("api.csv", "essays.csv", column={"id": "doc"})
    assert frame.filter(regex="^auroc(.value)?$").iloc[0, 0] == roc_auc_score(TRUTH, SCORES)


def test_the_texts_written_for_a_file_without_ids_can_be_audited(cli):
    pd.DataFrame(ROWS).drop(columns="id").to_csv("essays.csv", index=False)
    options = ["essays.csv", "--attacks", "none"]
    assert ".jsonl" in cli("audit", "--write-texts", "asked.xlsx", *options, fails=True)
    cli("audit", "--write-texts", "asked.jsonl", *options)
    asked = pd.DataFrame(read_jsonl("asked.jsonl"))
    asked.assign(score=odd_share(asked["text"])).to_csv("api.csv", index=False)
    frame = tasklab.audit("api.csv", "essays.csv", attacks="none")
    assert frame["auroc.value"][0] == pytest.approx(roc_auc_score(TRUTH, SCORES))


def test_settings_may_follow_a_classifier_or_an_experiment(tiny):
    named = [f"hf:{tiny.classifier} classifier.machine_class={number}" for number in (0, 1)]
    first, second = (tasklab.predict(one, "essays.jsonl")["score"] for one in named)
    np.testing.assert_allclose(first + second, 1, atol=1e-6)
    plain = f"likelihood normalise=false lm.model={tiny.lm}"
    assert tasklab.evaluate(plain, "essays.jsonl")["name"][0] == plain
    assert tasklab.evaluate("my model=mine:score", "essays.jsonl")["name"][0] == "my model"


def test_pans_metrics_need_scores_from_0_to_1():
    write_jsonl(
        "pan.jsonl",
        [{k: row[k] for k in ("id", "text", "label", "model")} | {"genre": "news"} for row in ROWS],
    )
    shares = tasklab.evaluate(lambda texts: np.array(odd_share(texts)) / 100, "pan.jsonl")
    assert 0.5 < shares["pan_mean"][0] < 1
    assert not {"pan_mean", "c_at_1"} & set(tasklab.evaluate(odd_share, "pan.jsonl"))
