"""DataFrames in and out, scikit-learn's classifiers, and a user's own statistic."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_rows, write_jsonl
from parts import Logistic, WordShares
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import tasklab
from tasklab import UserError


def frame(count, seed, index):
    return pd.DataFrame(make_rows(count, seed)).drop(columns="id").set_axis(index)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(130, 100, -1),
        pd.Index(["a", "b"] * 15),
        pd.MultiIndex.from_product([["x", "y"], range(15)]),
        pd.date_range("2024", periods=30),
    ],
    ids=["reversed", "repeated", "levels", "dates"],
)
def test_every_function_keeps_the_index_of_its_frame(index):
    test = frame(30, 2, index)
    run = tasklab.run(
        ["cv=none"], features=WordShares(), head=Logistic(), train=make_rows(80), test=test
    )
    framed = run.frame("test")
    assert framed["text"].equals(test["text"].astype(framed["text"].dtype))
    assert framed["gold"].tolist() == test["label"].tolist()
    assert {"source", "generator", "words", "score"} < set(framed)
    predicted = tasklab.predict(run, test["text"], judge_all=True)
    pd.testing.assert_series_equal(predicted["score"], framed["score"])
    assert tasklab.scan(run, test, judge_all=True, min_words=5).index.equals(index)
    assert tasklab.check(test).index.equals(index)
    assert (
        tasklab.evaluate([run], on={"news": test})["auroc"].item() == run.metrics["test"]["auroc"]
    )
    assert "<table>" in run._repr_html_()
    assert "text" not in tasklab.load_run(run.path).frame("test")


def test_results_follow_position_and_never_an_id_that_is_also_in_the_index():
    rows = frame(60, 2, range(60)).assign(essay_id=np.random.default_rng(0).permutation(60))
    rows, named = rows.sample(frac=1, random_state=1), {"column": {"id": "essay_id"}}
    keys = ["cv.folds=2", "dataset.columns.id=essay_id", "dataset.test_share=0.25"]
    run = tasklab.run(keys, features=WordShares(), head=Logistic(), train=rows)
    for result in (
        tasklab.predict(run, rows, **named),
        tasklab.scan(run, rows, **named),
        tasklab.check(rows, **named),
        run.frame("test"),
        run.frame("cv"),
    ):
        assert result["id"].tolist() == rows.loc[result.index, "essay_id"].tolist()


def test_arguments_as_people_pass_them_work_or_raise_user_error(quick_run):
    run, paths = quick_run("cv=none"), [Path("dev.jsonl"), Path("test.jsonl")]
    assert len(tasklab.predict(run, paths)) == 50
    joined = tasklab.run(["cv=none"], features=WordShares(), head=Logistic(), train=paths)
    assert joined.record.dataset.splits["train"].rows == 50
    assert len(tasklab.evaluate(run, paths, by="source")) == 2
    assert tasklab.audit(run, paths[:1], by="source", attacks="none", strength=1).attrs
    for function in (tasklab.predict, tasklab.evaluate, tasklab.scan, tasklab.audit):
        with pytest.raises(UserError, match="list"):
            function(run, "A long text. " * 100)
    for function in (tasklab.evaluate, tasklab.scan, tasklab.audit):
        with pytest.raises(UserError, match=r"no option 'humna'\. Did you mean human"):
            function(run, "test.jsonl", humna=1)
    for call in (tasklab.table, partial(tasklab.plot, "roc"), partial(tasklab.predict, run, paths)):
        with pytest.raises(UserError, match="no option 'colour'"):
            call(colour="red")


def test_a_frame_is_read_as_a_file_would_be(quick_run, tiny):
    run, rows = quick_run("cv=none"), frame(30, 2, range(30))
    assert tasklab.predict(run, ["ban", rows["text"][0]])["abstained"][0] == "too_short"
    typed = rows.convert_dtypes().astype({"source": "category"}).rename(columns=str.title)
    assert tasklab.evaluate(run, typed)["auroc"].item() == run.metrics["test"]["auroc"]
    attacks = tasklab.audit(run, rows, attacks=["case"], strength=[1], sbert=tiny.encoder)
    assert attacks["attack"].tolist() == ["none", "case"]
    assert tasklab.check(pd.concat([rows, rows[:1]]))["copy_of"].iloc[-1] == 0
    rows.loc[3, "text"] = None
    with pytest.raises(UserError, match="row 3: the text is missing"):
        tasklab.predict(run, rows)


def test_a_run_finds_its_texts_again_only_while_they_are_unchanged(quick_run):
    path = quick_run("dataset.train_limit=40").path
    framed = tasklab.load_run(path).frame("cv")
    texts = {row["id"]: row["text"] for row in make_rows(80)}
    assert framed["text"].tolist() == [texts[row_id] for row_id in framed["id"]]
    write_jsonl("train.jsonl", make_rows(80, seed=5))
    assert "text" not in tasklab.load_run(path).frame("cv")


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(10, class_weight={0: 1, 1: 2}),
        HistGradientBoostingClassifier(max_iter=5),
        KNeighborsClassifier(algorithm="kd_tree"),
        MLPClassifier((4,), learning_rate_init=0.1),
        CalibratedClassifierCV(LinearSVC()),
        make_pipeline(SelectKBest(chi2, k=20), SVC()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_scikit_learn_classifier_is_saved_without_pickle(estimator, files):
    run = tasklab.run([*files, "cv=none"], features=WordShares(), head=estimator)
    assert run.metrics["test"]["auroc"] > 0.8
    assert not hasattr(estimator, "classes_")
    again = tasklab.predict(run.path, "test.jsonl", judge_all=True, trust=["parts"])
    assert again["score"].tolist() == [row["score"] for row in run.predictions("test")]


def test_an_estimator_is_named_on_the_command_line_and_a_mistake_is_one_line(files, cli):
    keys = [*files, "features=tfidf", "head=sklearn", "cv=none"]
    assert "randomforestclassifier" in cli(*keys, "+head.params.n_estimators=5")
    assert "head.params" in cli(*keys, "+head.params.tres=5", fails=True)
    assert "Cannot import" in cli(*keys, "head.estimator=sklearn.Forest", fails=True)
    assert "refuses" in cli(*keys, "head.estimator=sklearn.naive_bayes.GaussianNB", fails=True)


def test_a_users_statistic_is_part_of_the_identity_and_needs_trust(files, tiny, monkeypatch):
    Path("my_statistics.py").write_text(
        "def gap(tokens):\n"
        "    return (tokens.partner['log_probability'] - tokens['log_probability']).mean()\n"
        "gap.needs_partner = True\n"
    )
    keys = [*files, "+experiment=lrr", "lm.statistics=[my_statistics.gap]", "cv=none"]
    keys += [f"lm.model={tiny.lm}", f"lm.partner={tiny.partner}"]
    run = tasklab.run(keys)
    assert np.ptp([row["score"] for row in run.predictions("test")]) > 0
    with pytest.raises(UserError, match="--trust my_statistics"):
        tasklab.predict(run.path, "test.jsonl")
    assert len(tasklab.predict(run.path, "test.jsonl", trust=["my_statistics"])) == 30
    monkeypatch.setattr(
        "my_statistics.gap.__code__", (lambda tokens: tokens["mass"].mean()).__code__
    )
    assert tasklab.run(keys).path != run.path


def test_results_where_their_folder_belongs_and_a_run_where_data_belongs_are_refused(quick_run):
    with pytest.raises(tasklab.UserError, match="folder of the runs"):
        tasklab.table(pd.DataFrame({"a": [1, 2]}))
    run = quick_run()
    with pytest.raises(tasklab.UserError, match="is a run, where data"):
        tasklab.predict(run, run.path)
