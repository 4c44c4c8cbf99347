import json
import re
import zipfile
from pathlib import Path

import pytest
from helpers import make_rows, read_jsonl, write_jsonl, write_track

from tasklab.data.formats.writing import write_rows
from tasklab.tools.score import Score
from tasklab.util.files import write_json


def test_an_exported_zip_scores_as_its_runs_did(quick_run, cli):
    names = {
        "subtask_a": "subtask_a_monolingual.jsonl",
        "subtask_a_multi": "subtask_a_multilingual.jsonl",
        "subtask_b": "subtask_b.jsonl",
    }
    runs = {file: quick_run(*write_track(track), "cv=none") for track, file in names.items()}
    cli("export", *(run.path for run in runs.values()), "-o", "out/submission.zip")
    with zipfile.ZipFile("out/submission.zip") as archive:
        assert archive.namelist() == list(runs)
        first = json.loads(archive.read("subtask_b.jsonl").splitlines()[0])
    assert first == {"id": 100, "label": runs["subtask_b.jsonl"].predictions("test")[0]["label"]}
    scores = json.loads(cli("score", "out/submission.zip", "--gold", "semeval/gold", "--json"))
    for file, run in runs.items():
        assert scores[file].keys() >= {"accuracy", "macro_f1", "micro_f1"}
        assert scores[file] == {name: run.metrics["test"][name] for name in scores[file]}
    alone = cli("score", "out/submission.zip", "--gold", "semeval/gold/subtaskB.jsonl", "--json")
    assert json.loads(alone) == scores["subtask_b.jsonl"]


def test_export_refuses_runs_that_are_no_submission(quick_run, cli):
    track = [*write_track("subtask_a"), "cv=none"]
    whole = quick_run(*track, "dataset.train_limit=30").path
    refusals = {
        "ran on the demo": [quick_run("dataset=demo_a", "cv=none", "dataset.limit=20").path],
        "did not run on a SemEval track": [quick_run("cv=none").path],
        "only a sample of the test split": [quick_run(*track, "dataset.limit=20").path],
        "both subtask_a": [whole, quick_run(*track).path],
        "not a finished run": ["results"],
    }
    for message, runs in refusals.items():
        assert message in cli("export", *runs, fails=True)
    assert not Path("submission.zip").exists()
    assert "24 rows" in cli("export", whole)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows[1:], "does not hold 24 whole rows"),
        (lambda rows: [rows[1], *rows[1:]], "does not hold the test ids"),
        (lambda rows: [rows[0] | {"id": 5}, *rows[1:]], "does not hold the test ids"),
        (lambda rows: [rows[0] | {"label": 2}, *rows[1:]], "a label that this track does not have"),
    ],
)
def test_export_refuses_damaged_predictions(damage, message, quick_run, cli):
    run = quick_run(*write_track("subtask_a"), "cv=none")
    write_jsonl(run.path / "predictions/test.jsonl", damage(run.predictions("test")))
    assert "test.jsonl is damaged" in cli("export", run.path, fails=True)
    # As in format 1.
    write_json(run.path / "result.json", run.result | {"checksums": {}})
    assert message in cli("export", run.path, fails=True)


def labelled(name, labels, ids=None):
    pairs = zip(ids or range(len(labels)), labels, strict=True)
    return write_jsonl(name, [{"id": row_id, "label": label} for row_id, label in pairs])


def test_score_joins_on_id(cli):
    gold = labelled("gold.jsonl", [0, 0, 1, 2])
    output = cli(
        "score",
        labelled("p.jsonl", [1, 1, 0, 0], ids=[3, 2, 1, 0]),
        "--gold",
        gold,
        "--subtask",
        "b",
    )
    assert "accuracy 0.75000, macro-F1 0.55556, micro-F1 0.75000" in output
    positions = labelled("p.jsonl", [10, 50]), "--gold", labelled("gold.jsonl", [0, 47])
    assert "--subtask c" in cli("score", *positions, fails=True)
    assert json.loads(cli("score", *positions, "--subtask", "c", "--json")) == {"mae": 6.5}


@pytest.mark.parametrize(
    ("ids", "labels", "message"),
    [
        ([0, 1], [0, 1], "1 missing (such as 2)"),
        ([0, 1, 2, 9], [0, 1, 1, 1], "1 unknown (such as 9)"),
        ([0, 1, 2, 2], [0, 1, 1, 1], "line 4: the id 2 is already used"),
        ([0, 1, 2], [0, 1, 0.9], "line 3: unknown label 0.9"),
        ([0, 1, 2], [0, 1, 2], "line 3: unknown label 2"),
    ],
)
def test_score_refuses_what_the_official_scorer_hides(ids, labels, message, cli):
    gold = labelled("gold.jsonl", [0, 1, 1])
    assert message in cli("score", labelled("p.jsonl", labels, ids), "--gold", gold, fails=True)


@pytest.mark.parametrize(
    ("written", "key", "options"),
    [
        ((1, 0, 0), "dataset.human=1", ["--human", "1"]),
        ((1, 2, 2), "dataset.human=1", ["--human", "1"]),
        ((0, 1, 2), "dataset.binary=true", ["--binary"]),
        (("Human", "gpt4", "cohere"), "dataset.binary=true", ["--binary"]),
    ],
)
def test_score_follows_a_run_that_renumbered_its_labels(written, key, options, quick_run, cli):
    for seed, split in enumerate(("train", "test")):
        rows = make_rows(60, seed, classes=3)
        write_jsonl(
            f"{split}.jsonl",
            [{"id": r["id"], "text": r["text"], "label": written[r["label"]]} for r in rows],
        )
    run = quick_run(key, "dataset.dev=null", "cv=none")
    inside = run.path / "predictions/test.jsonl"
    copy = write_jsonl("copy.jsonl", read_jsonl(inside))
    for arguments in ([inside], [copy, *options]):
        scores = json.loads(cli("score", *arguments, "--gold", "test.jsonl", "--json"))
        assert scores["accuracy"] == run.metrics["test"]["accuracy"] > 0.9
    write_jsonl(copy, [{"id": row["id"], "label": row["label"]} for row in read_jsonl(inside)])
    if written != (1, 0, 0):
        assert "--binary" in cli("score", copy, "--gold", "test.jsonl", fails=True)


def test_binary_scoring_refuses_predicted_generators(cli):
    pair = labelled("p.jsonl", [0, 1, 2]), "--gold", labelled("gold.jsonl", [0, 1, 2])
    assert "line 3: unknown label 2" in cli("score", *pair, "--binary", fails=True)


def test_score_does_not_guess_the_numbers_of_generators(cli):
    pair = labelled("p.jsonl", [0, 1]), "--gold", labelled("gold.jsonl", ["human", "cohere"])
    assert "--subtask b" in cli("score", *pair, fails=True)
    assert "accuracy 0.50000" in cli("score", *pair, "--subtask", "B")


@pytest.mark.parametrize(
    ("names", "options"),
    [(["davinci", "bloomz"], ["--subtask", "b"]), (["davinci", "bloomz"], []), (["z", "y"], [])],
)
def test_score_joins_classes_by_name(names, options, cli):
    names = ["human", *names]
    rows = [{"id": n, "label": n, "label_name": name} for n, name in enumerate(names)]
    rows.append({"id": 3, "label": 3, "label_name": "cohere"})
    gold = labelled("gold.jsonl", [*names, "human"])
    scores = cli("score", write_jsonl("p.jsonl", rows), "--gold", gold, *options, "--json")
    assert json.loads(scores)["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"label": (0, 1), "label_name": ("LABEL_0", "LABEL_1")}, {"accuracy": 1}),
        ({"label": (1, 0), "label_name": ("human", "ai")}, {"accuracy": 1}),
        ({"label": (0, 1), "score": (0.1, 0.9), "abstained": (False, False)}, {"auroc": 1}),
        ({"label": (0, 1), "score": (0.99, 0.9)}, {"accuracy": 1, "auroc": None}),
        ({"score": (0.9, 0.1), "generated": (0, 1)}, {"accuracy": None, "auroc": 0}),
        ({"score": (0.1, 0.9), "model": ("roberta", "roberta")}, {"accuracy": None, "auroc": 1}),
    ],
)
def test_other_columns_of_a_prediction_never_mislead(columns, expected, cli):
    rows = [{"id": n} | {name: pair[n % 2] for name, pair in columns.items()} for n in range(4)]
    gold = labelled("gold.jsonl", [0, 1, 0, 1])
    scores = json.loads(cli("score", write_jsonl("p.jsonl", rows), "--gold", gold, "--json"))
    assert {name: scores.get(name) for name in expected} == expected


def test_classes_that_are_named_by_numbers_are_not_taken_for_positions(quick_run, cli):
    for seed, split in enumerate(("train", "test")):
        write_jsonl(f"{split}.jsonl", [r | {"model": None} for r in make_rows(60, seed, classes=3)])
    run = quick_run("dataset.human=2", "dataset.dev=null", "cv=none")
    arguments = [run.path / "predictions/test.jsonl", "--gold", "test.jsonl", "--json"]
    assert json.loads(cli("score", *arguments))["accuracy"] == run.metrics["test"]["accuracy"] > 0.9


def test_numbered_gold_is_joined_by_its_models(cli):
    gold = [{"id": n, "label": n, "model": model} for n, model in enumerate(["human", "y", "x"])]
    rows = [{"id": r["id"], "label": -r["label"] % 3, "label_name": r["model"]} for r in gold]
    arguments = [write_jsonl("p.jsonl", rows), "--gold", write_jsonl("gold.jsonl", gold), "--json"]
    assert json.loads(cli("score", *arguments))["accuracy"] == 1


def test_scores_alone_get_the_metrics_that_need_no_threshold(cli):
    rows = [{"id": f"-x{n}", "score": score} for n, score in enumerate([-7, 3, 2, 40])]
    gold = labelled("gold.jsonl", [0, 0, 1, 1], [row["id"] for row in rows])
    write_rows(Path("p.csv"), rows)
    assert json.loads(cli("score", "p.csv", "--gold", gold, "--json")) == {"auroc": 0.75}
    assert re.search(r"AUROC +0.75000 +\[0\.\d+, 1.000\]", cli("score", "p.csv", "--gold", gold))


def test_score_refuses_a_zip_with_a_name_that_the_leaderboard_ignores(cli):
    with zipfile.ZipFile("s.zip", "w") as archive:
        archive.write(labelled("subtask_a.jsonl", [0, 1]))
    refusal = cli("score", "s.zip", "--gold", "subtask_a.jsonl", fails=True)
    assert "subtask_a_monolingual.jsonl" in refusal


@pytest.mark.parametrize(
    ("subtask", "official"),
    [
        ("a", "accuracy 0.76660, macro-F1 0.75420, micro-F1 0.76660"),
        ("b", "accuracy 0.73167, macro-F1 0.69539, micro-F1 0.73167"),
        ("c", "MAE 2.38020"),
    ],
)
def test_score_equals_the_official_scorer(subtask, official, real_data, cli):
    predictions, gold = (
        real_data / f"scoring/{subtask}_{n}.jsonl" for n in ("predictions", "gold")
    )
    assert official in cli("score", predictions, "--gold", gold)


def test_predict_keeps_ids_and_refuses_to_overwrite_its_input(quick_run, cli):
    run = quick_run("cv=none").path
    rows = [{"id": "007", "essay": "", "label": "?"}, {"id": 2**70, "essay": "ban " * 250_000}]
    write_jsonl("new.jsonl", rows)
    arguments = ["predict", run, "new.jsonl", "--trust", "parts", "--column", "text=essay", "-o"]
    assert "would change the input" in cli(*arguments, "new.jsonl", fails=True)
    cli(*arguments, "out.jsonl")
    assert [row["id"] for row in read_jsonl("out.jsonl")] == ["007", 2**70]
    assert read_jsonl("new.jsonl") == rows


def test_score_refuses_another_subtask_than_the_name_shows_and_names_abstentions(cli, capsys):
    write_jsonl("gold.jsonl", [{"id": 0, "label": 1}, {"id": 1, "label": 1}])
    rows = [{"id": 0, "label": 1}, {"id": 1, "label": 0, "abstained": "too_short"}]
    file = write_jsonl("subtask_a_monolingual.jsonl", rows)
    refusal = cli("score", file, "--gold", "gold.jsonl", "--subtask", "c", fails=True)
    assert "is not of subtask c" in refusal
    assert Score(file, Path("gold.jsonl"))()[file.name].metrics["accuracy"] == 0.5
    assert "1 rows were not judged" in capsys.readouterr().err
