"""The same labelled rows give the same labels, metrics and intervals, whichever way they come."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import tasklab
from tasklab.record.evaluation import Evaluated
from tasklab.tools.score import Score

ROWS = pd.DataFrame(make_rows(60, 7, tilt=1.4)).assign(group=lambda rows: rows["id"] // 2)
WRITERS = {
    "jsonl": lambda rows, name: rows.to_json(name, orient="records", lines=True),
    "json": lambda rows, name: rows.to_json(name, orient="records"),
    "csv": lambda rows, name: rows.to_csv(name, index=False),
    "csv.gz": lambda rows, name: rows.to_csv(name, index=False, sep=";"),
    "tsv": lambda rows, name: rows.to_csv(name, index=False, sep="\t", encoding="utf-16"),
    "parquet": lambda rows, name: rows.to_parquet(name, index=False),
    "xlsx": lambda rows, name: rows.to_excel(name, index=False),
}
# The column, its values for a human and for a machine, and what `--human` must then say.
LABELS = [
    ("label", (0, 1), None),
    ("label", ("Human", "AI"), None),
    ("label", (1, 0), "1"),
    ("verdict", ("real", "fake"), "real"),
    ("is_human", (True, False), None),
    ("generated", (0, 1), None),
]
SHOWN = ("accuracy", "auroc", "recall", "fpr", "recall_at_5pct_fpr")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A run whose test split is the plain rows, and the overrides that made it."""
    home = tmp_path_factory.mktemp("agreement")
    keys = ["+experiment=tfidf_nb", "cv=none", "wandb.mode=disabled"]
    keys += [f"results_dir={home}", f"cache_dir={home}"]
    return tasklab.run(keys, train=make_rows(80, tilt=1.4), test=ROWS), keys


@st.composite
def variants(draw, copies=(1, 3)):
    """Rows, with the columns to map and the human label."""
    times = draw(st.sampled_from(copies))
    rows = pd.concat([ROWS.assign(id=ROWS["id"] + 100 * n) for n in range(times)])
    rows = rows.sample(frac=1, random_state=draw(st.integers(0, 99)))
    name, values, human = draw(st.sampled_from(LABELS))
    rows = rows.drop(columns="label").assign(**{name: [values[label] for label in rows["label"]]})
    columns = {} if name == "label" else {"label": name}
    if draw(st.booleans()):
        renamed = {"text": "Essay Text", "id": "essay_id", "group": "prompt_number"}
        rows, columns = rows.rename(columns=renamed), columns | renamed
    return rows.drop(columns=["model"] * draw(st.booleans())), columns, human


def saved(rows, suffix):
    WRITERS[suffix](rows, name := f"rows.{suffix}")
    return name


def assert_agrees(metrics, intervals, run):
    expected = run.record.metrics["test"], run.record.intervals["test"]
    for name in SHOWN:
        assert metrics[name] == pytest.approx(expected[0][name]), name
        assert intervals[name] == pytest.approx(expected[1][name]), name


@settings(max_examples=16)
@given(variant=variants(), suffix=st.sampled_from([*WRITERS, "frame"]))
def test_evaluate_audit_score_and_check_agree_with_a_run(reference, variant, suffix):
    (run, _), (rows, columns, human) = reference, variant
    data = rows if suffix == "frame" else saved(rows, suffix)
    options = {"column": columns, "human": human}
    truth = ROWS.set_index("text")["label"][rows[columns.get("text", "text")]]
    assert tasklab.check(data, **options)["label"].tolist() == truth.tolist()

    path = tasklab.evaluate(run, data, results_dir="evaluated", **options)["path"].item()
    cell = Evaluated.open(Path(path)).record
    assert_agrees(cell.metrics, cell.intervals, run)

    audit = tasklab.audit(run, data, attacks="none", no_lengths=True, **options).attrs
    rates = {"fpr": audit["false_accusations"]["all"], "recall": audit["attacks"][0]["own_recall"]}
    for name, rate in rates.items():
        assert [rate["value"], *rate["interval"]] == pytest.approx(
            [cell.metrics[name], *cell.intervals[name]]
        )

    predicted = tasklab.predict(run, data, column=columns, judge_all=True)
    if suffix == "frame":
        assert predicted.index.equals(rows.index)
    else:
        predicted.to_csv("predicted.csv", index=False)
        (result,) = Score(Path("predicted.csv"), Path(data), None, columns, human)().values()
        assert_agrees(result.metrics, result.intervals, run)


@settings(max_examples=6)
@given(variant=variants(), suffix=st.sampled_from([*WRITERS, "frame"]))
def test_a_runs_test_split_is_read_in_the_same_way(reference, variant, suffix):
    (run, keys), (rows, columns, human) = reference, variant
    train = make_rows(80, tilt=1.4)
    keys = [
        *keys,
        "dataset.binary=true",
        *(f"dataset.columns.{ours}='{theirs}'" for ours, theirs in columns.items()),
    ]
    test = rows if suffix == "frame" else saved(rows, suffix)
    other = tasklab.run([*keys, f"dataset.human={human or 'null'}"], train=train, test=test)
    assert_agrees(other.record.metrics["test"], other.record.intervals["test"], run)


def test_the_command_line_prints_what_python_returns(reference, cli):
    run, name = reference[0], saved(ROWS, "csv")
    cli("predict", run.path, name, "--judge-all", "-o", "predicted.xlsx")
    scored = json.loads(cli("score", "predicted.xlsx", "--gold", name, "--json"))
    (evaluated,) = json.loads(cli("evaluate", run.path, "--on", name, "--json"))
    for metrics in (scored, evaluated["metrics"]):
        expected = [run.metrics["test"][name] for name in SHOWN]
        np.testing.assert_allclose([metrics[name] for name in SHOWN], expected)
