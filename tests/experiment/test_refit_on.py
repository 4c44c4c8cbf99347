import json
import zipfile

import pytest
from helpers import make_rows, read_jsonl, write_jsonl, write_track
from parts import WordShares

import tasklab
from tasklab.context import current
from tasklab.errors import UserError
from tasklab.text.duplicates import Sketches

BOTH = "refit_on=[train,dev]"


def test_it_is_the_plain_runs_cv_and_the_refit_of_one_joined_file(quick_run):
    short = [{"text": f"ban den {n}", "label": 0, "id": n} for n in range(20, 26)]
    dev = make_rows(20, 1) + short
    write_jsonl("dev.jsonl", dev)
    write_jsonl("test.jsonl", [*make_rows(30, 2), dev[0] | {"id": 30}])
    write_jsonl("joined.jsonl", [*make_rows(80), *(r | {"id": 100 + r["id"]} for r in dev)])
    plain, both = quick_run("cv.folds=2"), quick_run("cv.folds=2", BOTH)
    joined = quick_run("dataset.train=joined.jsonl", "dataset.dev=null", "cv=none")

    assert set(both.metrics) == set(both.splits("predictions")) == {"cv", "test"}
    assert both.predictions("cv") == plain.predictions("cv")
    assert both.predictions("test") == joined.predictions("test") != plain.predictions("test")
    assert both.record.baselines == joined.record.baselines | {"cv": plain.record.baselines["cv"]}
    assert both.record.scope == joined.record.scope != plain.record.scope
    assert both.record.overlap == {"test": {"texts": 1, "groups": 0}}
    sketches = Sketches.of([row["text"] + " ban" for row in dev[:20]])
    assert sketches.occur_in(both.trained_on()).all()
    assert not sketches.occur_in(plain.trained_on()).any()
    assert "refit_on" not in plain.result["protocol"]
    assert plain.record.settings().items() ^ both.record.settings().items() == {
        ("refit_on", "train"),
        ("refit_on", "train+dev"),
    }


def test_a_dev_text_shares_the_unit_of_the_training_text_that_it_repeats(quick_run, monkeypatch):
    write_jsonl("dev.jsonl", [*make_rows(4, 1), make_rows(80)[7]])
    units = {}

    class Spy(WordShares):
        def fit(self, rows):
            units[current().stage] = list(rows["unit"])

    monkeypatch.setattr("tasklab.detectors.components.class_digest", lambda _: "spy")
    quick_run("cv=none", BOTH, features=Spy())
    assert len(set(units["refit"])) == 84
    assert units["refit"][-1] == units["refit"][7]


@pytest.mark.parametrize("method", ["vote", "stack"])
def test_an_ensembles_members_learn_from_dev_and_it_is_exported(method, cli):
    members = "ensemble.members=[tfidf_nb,'features=tfidf head=linear']"
    words = [*write_track("subtask_a"), f"+experiment={method}", members, "cv=none"]
    plain, both = tasklab.run(words), tasklab.run([*words, BOTH])
    assert set(both.metrics) == {"test"}
    assert both.predictions("test") != plain.predictions("test")
    cli("export", both.path)
    with zipfile.ZipFile("submission.zip") as archive:
        rows = map(json.loads, archive.read(archive.namelist()[0]).splitlines())
    assert [row["label"] for row in rows] == [row["label"] for row in both.predictions("test")]


def test_what_cannot_be_refitted_on_is_refused(quick_run):
    write_jsonl("bare.jsonl", [{"text": row["text"]} for row in read_jsonl("dev.jsonl")])
    for words, message in [
        (["refit_on=[train,test]"], "refit_on must be"),
        (["refit_on=[dev]"], "refit_on must be"),
        ([BOTH, "dataset.dev=null"], "needs a dev split"),
        ([BOTH, "dataset.dev=bare.jsonl"], "with labels"),
        ([BOTH, "dataset.dev=test.jsonl"], "test texts"),
    ]:
        with pytest.raises(UserError, match=message):
            quick_run(*words)
