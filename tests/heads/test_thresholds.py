import numpy as np
import pytest
from helpers import as_dataset, make_rows, read_jsonl, write_jsonl, write_track
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import tasklab
from tasklab.data.task import BINARY
from tasklab.evaluation.gold import Predictions
from tasklab.heads.threshold import Threshold, pooled

SCORES = st.lists(st.integers(-4, 4) | st.just(10**6), min_size=1, max_size=30)


def fitted(human, machine, **settings):
    labels = np.array([0] * len(human) + [1] * len(machine))
    rows = [{"id": n, "text": str(n), "label": int(label)} for n, label in enumerate(labels)]
    scores = np.array([*human, *machine], np.float32)[:, None]
    head = Threshold(**settings)
    head.fit(scores, as_dataset(rows))
    return head, scores[:, 0], labels, head.predict_proba(scores)


@given(SCORES, SCORES)
def test_the_direction_is_learnt_the_order_kept_and_no_threshold_is_better(human, machine):
    head, scores, labels, probabilities = fitted(human, machine)
    auroc = roc_auc_score(labels, scores)
    assert roc_auc_score(labels, probabilities[:, 1]) == pytest.approx(max(auroc, 1 - auroc))
    scores *= 1 if head.report()["machine_is"] == "higher" else -1
    best = max(balanced_accuracy_score(labels, scores > level) for level in set(scores))
    assert balanced_accuracy_score(labels, probabilities.argmax(axis=1)) == pytest.approx(best)


@given(SCORES, SCORES, st.sampled_from([0, 0.05, 0.1, 0.29, 0.5]))
def test_a_target_fpr_is_kept_as_closely_as_ties_allow(human, machine, target):
    head, scores, labels, probabilities = fitted(human, machine, target_fpr=target)
    reached = probabilities.argmax(axis=1)[labels == 0].mean()
    scores = scores[labels == 0] * (1 if head.report()["machine_is"] == "higher" else -1)
    possible = [(scores > level).mean() for level in scores]
    assert reached == head.report()["training_fpr"] == max(p for p in possible if p <= target)


@given(SCORES, SCORES)
def test_the_statistics_are_the_scores_with_their_ties(human, machine):
    head, scores, _, _ = fitted(human, machine)
    assert head.last_statistics()[0] == scores.tolist()


def test_folds_of_opposite_directions_are_pooled_about_the_middle():
    folds = [([10, 12], 1), ([10, 12], -1)]
    assert pooled(folds).tolist() == [-1, 1, 1, -1]


def test_cv_ranks_by_the_statistic_whatever_the_folds_thresholds(files, tiny):
    common = [*files, "+experiment=likelihood", f"lm.model={tiny.lm}", "cv=by_source"]
    options = (["head.target_fpr=0.01"], ["head.target_fpr=0.6", "calibration.method=sigmoid"])
    first, second = (tasklab.run([*common, *more]) for more in options)
    rows = read_jsonl("train.jsonl")
    one_threshold = first.detector.predict_proba([row["text"] for row in rows])[:, 1]
    truth = np.array([row["label"] for row in rows])
    auroc = pytest.approx(roc_auc_score(truth, one_threshold))
    assert first.metrics["cv"]["auroc"] == second.metrics["cv"]["auroc"] == auroc
    stored = Predictions.stored(BINARY, first.predictions("cv"))
    assert roc_auc_score(truth, stored.scores) == auroc


def test_constant_scores_accuse_no_one():
    assert not fitted([2, 2], [2, 2, 2])[-1].argmax(axis=1).any()


def test_the_record_has_the_threshold_and_the_rates_reached(files, tiny):
    run = tasklab.run([*files, "+experiment=lrr", f"lm.model={tiny.lm}", "head.target_fpr=0.06"])
    assert run.result["fitted"]["threshold"]["training_fpr"] == 2 / 40
    point = run.result["thresholds"]["cv"]["recall_at_5pct_fpr"]
    flagged = np.array(
        [row["ranking_score"] > point["score_above"] for row in run.predictions("cv")]
    )
    is_machine = np.array([row["label"] == 1 for row in make_rows(80)])
    assert flagged[~is_machine].mean() == point["fpr_reached"] == 0.05
    assert flagged[is_machine].mean() == run.metrics["cv"]["recall_at_5pct_fpr"]


def test_a_threshold_refuses_several_classes_and_names_the_fix(tiny):
    overrides = [*write_track("subtask_b"), "+experiment=lrr", f"lm.model={tiny.lm}"]
    with pytest.raises(tasklab.UserError, match="Add head=linear"):
        tasklab.run(overrides)
    rows = tasklab.run([*overrides, "head=linear"]).predictions("test")
    assert {len(row["probabilities"]) for row in rows} == {6}
    assert len({row["label"] for row in rows}) > 2


@pytest.mark.parametrize(
    ("overrides", "follows_training"),
    [
        (["+experiment=likelihood"], False),
        (["+experiment=log_rank"], False),
        (["+experiment=likelihood", "head.direction=learnt"], True),
        (["+experiment=entropy"], True),
        (["+experiment=entropy", "head.direction=lower"], False),
    ],
)
def test_a_statistic_keeps_its_published_direction(overrides, follows_training, files, tiny):
    def fitted():
        run = tasklab.run([*files, *overrides, f"lm.model={tiny.lm}", "cv=none"])
        return run.result["fitted"]["threshold"]["machine_is"], run.metrics["test"]["auroc"]

    direction, auroc = fitted()
    rows = read_jsonl("train.jsonl")
    write_jsonl("train.jsonl", [{"text": r["text"], "label": 1 - r["label"]} for r in rows])
    assert fitted()[1] == pytest.approx(1 - auroc if follows_training else auroc)
    if not follows_training:
        assert direction == ("higher" if "likelihood" in overrides[0] else "lower")
