"""The signals, the gate, and how `best` chooses a recipe."""

import numpy as np
import pytest
from helpers import as_dataset, make_rows, read_jsonl, write_track
from tiny_models import small

import tasklab
from tasklab.data.task import BINARY, BOUNDARY, Task
from tasklab.experiment.configs import compose_config
from tasklab.experiment.plan import make_plan
from tasklab.features.lm import Lm
from tasklab.features.signals import Signals

GATE = ["+experiment=gate", "ensemble.members=[tfidf_nb,tfidf_svm]", "cv=none"]


def test_a_signal_is_a_sum_of_human_deviations_and_machines_play_no_part(tiny):
    rows, texts = make_rows(60), [row["text"] for row in make_rows(8, seed=1)]
    weights = {"a": {"entropy": 2, "log_rank": -1}, "b": {"log_rank": 1}}
    signals = Signals(weights=weights, strongest_only=False, by_length=False, model=tiny.lm)
    signals.fit(as_dataset(rows))

    lm = Lm(statistics=["entropy", "log_rank"], model=tiny.lm)
    lm.fit(as_dataset(rows))
    human, new = lm.transform([row["text"] for row in rows[::2]]), lm.transform(texts)
    of_human, of_new = (
        ((own - human.mean(0)) / human.std(0)).clip(-4, 4) @ [[2, 0], [-1, 1]]
        for own in (human, new)
    )
    expected = (of_new - of_human.mean(0)) / of_human.std(0)
    np.testing.assert_allclose(signals.transform(texts), expected, atol=1e-9)

    strongest = Signals(weights=weights, by_length=False, model=tiny.lm)
    strongest.fit(as_dataset(rows[::2]))
    np.testing.assert_allclose(strongest.transform(texts)[:, 0], expected.max(axis=1), atol=1e-9)


def test_a_short_text_is_measured_against_openings_of_its_length(tiny):
    rows = as_dataset(make_rows(300)[::2])
    short = [" ".join(row["text"].split()[:5]) for row in make_rows(200, seed=1)[::2]]
    spreads = []
    for by_length in (True, False):
        signals = Signals(weights={"a": {"log_likelihood": 1}}, by_length=by_length, model=tiny.lm)
        signals.fit(rows)
        spreads.append(signals.transform(short).std())
    assert spreads[0] == pytest.approx(1, abs=0.25)
    assert spreads[1] > 1.8


def test_the_first_member_decides_and_the_second_only_names_the_generator():
    track = write_track("subtask_b")
    gate = tasklab.run([*track, *GATE])
    train, test = "semeval/SubtaskB/subtaskB_train.jsonl", "semeval/gold/subtaskB.jsonl"
    files = ["dataset=files", f"dataset.train={train}", f"dataset.test={test}", "cv=none"]
    sides = tasklab.run([*files, "dataset.binary=true", "+experiment=tfidf_nb"])
    names = tasklab.run([*track, "+experiment=tfidf_svm", "cv=none"])
    scores, name = (
        np.array([list(row["probabilities"].values()) for row in run.predictions("test")])
        for run in (gate, names)
    )
    texts = [row["text"] for row in read_jsonl(test)]
    # Without the shift that a user's own uneven files get.
    side = sides.detector.detector.predict_proba(texts)
    np.testing.assert_allclose(scores[:, 0], side[:, 0])
    np.testing.assert_allclose(scores[:, 1:] / side[:, [1]], name[:, 1:] / (1 - name[:, [0]]))
    again = tasklab.load_run(gate.path).detector.predict(texts)
    assert [row["score"] for row in again] == [row["score"] for row in gate.predictions("test")]


def test_with_two_classes_a_gate_is_its_first_member(files):
    gate = tasklab.run([*files, *GATE])
    alone = tasklab.run([*files, "+experiment=tfidf_nb", "cv=none"])
    assert gate.predictions("test") == alone.predictions("test")
    assert len(tasklab.load_run(gate.path).detector.members) == 1


def test_the_gate_runs_on_several_generators(tiny):
    run = tasklab.run([*write_track("subtask_b"), *small("gate", tiny)])
    scores = np.array([list(row["probabilities"].values()) for row in run.predictions("test")])
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    assert len(set(scores[:, 1:].argmax(axis=1))) > 2
    gate, namer = (member.detector for member in run.detector.members)
    texts = [row["text"] for row in read_jsonl("semeval/gold/subtaskB.jsonl")]
    np.testing.assert_allclose(scores[:, 0], gate.predict_proba(texts)[:, 0], atol=1e-6)
    assert (scores[:, 1:].argmax(1) == namer.predict_proba(texts)[:, 1:].argmax(1)).all()


@pytest.mark.parametrize(
    ("track", "chosen"), [("subtask_a", "tfidf_nb"), ("subtask_b", "stylometry")]
)
def test_best_is_the_run_of_the_member_for_its_task(track, chosen):
    data = [*write_track(track), "cv=none"]
    # The third member's model does not exist, and is never asked for.
    best = [
        "+experiment=best",
        'ensemble.members=[tfidf_nb,stylometry,"boundary_tagger head.model=no/such"]',
    ]
    run, alone = tasklab.run([*data, *best]), tasklab.run([*data, f"+experiment={chosen}"])
    assert (run.path, run.record.title) == (alone.path, "best")
    wrapped = tasklab.run([*data, *best, "calibration.method=temperature"])
    labels = [[row["label"] for row in one.predictions("test")] for one in (run, wrapped)]
    assert labels[0] == labels[1]


def test_best_gpu_has_large_models_and_a_job_for_each_member_and_fold():
    plan = make_plan(compose_config(["+experiment=best_gpu"], None))
    for task in (BINARY, Task(("human", "one", "other")), BOUNDARY):
        own = plan.for_task(task)
        statistics, *encoders = own.members
        assert "falcon-7b" in statistics.detector.parts()[0].model
        assert all(one.detector.parts()[-1].model.endswith("large") for one in encoders)
        assert [one.seed for one in encoders] == [1, 2, 3]
        assert own.stages(2)[-3:] == ["member4/fold1", "member4/fold2", "member4/refit"]
