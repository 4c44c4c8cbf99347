"""Votes, stacks and calibration."""

import shutil

import numpy as np
import pytest
from helpers import OWN_PARTS, make_rows, read_jsonl, records, write_jsonl
from parts import Logistic, WordShares
from prose import prose
from sklearn.tree import DecisionTreeClassifier

import tasklab
from tasklab.context import current
from tasklab.detectors.pipeline import Pipeline
from tasklab.evaluation.metrics import calibration_scores
from tasklab.experiment.configs import compose_config
from tasklab.experiment.plan import make_plan

MEMBERS = "ensemble.members=[tfidf_nb,'stylometry head.c=0.1']"
SPLITS = ("cv", "dev", "test")


def scores(run, split):
    return np.array([row["score"] for row in run.predictions(split)])


def test_a_vote_reuses_finished_members_and_is_their_weighted_mean(files, monkeypatch):
    files.append("cv.folds=2")
    first = tasklab.run([*files, "+experiment=tfidf_nb"])
    second = tasklab.run([*files, "+experiment=stylometry", "head.c=0.1"])
    with monkeypatch.context() as patch:
        patch.delattr(Pipeline, "fit")
        vote = tasklab.run([*files, "+experiment=vote", MEMBERS, "ensemble.weights=[3,1]"])
    assert len(records()) == 3
    for split in SPLITS:
        expected = 0.75 * scores(first, split) + 0.25 * scores(second, split)
        np.testing.assert_allclose(scores(vote, split), expected)
    assert len(tasklab.table()) == 3

    for member in (first, second):
        shutil.rmtree(member.path)
    texts = [row["text"] for row in read_jsonl("test.jsonl")]
    assert tasklab.load_run(vote.path).detector.predict(texts) == vote.predictions("test")


def test_members_on_other_folds_are_not_reused(files):
    files.append("cv.folds=2")
    tasklab.run([*files, "+experiment=tfidf_nb", "split_seed=1"])
    tasklab.run([*files, "+experiment=vote", MEMBERS])
    assert len(records()) == 4


def test_a_vote_fitted_in_place_equals_the_vote_of_finished_runs(files):
    vote = [
        *files,
        "+experiment=vote",
        "ensemble.members=[tfidf_svm,'tfidf_xgb head.trees=5']",
        "seed=3",
        "cv=none",
    ]
    calibrated = tasklab.run([*vote, "calibration.method=temperature"])
    texts = [row["text"] for row in read_jsonl("test.jsonl")]
    assert calibrated.detector.detector.predict(texts) == tasklab.run(vote).predictions("test")


def test_keys_reach_the_members_that_have_them(files, cli):
    members = "ensemble.members=[tfidf_nb,'features=shares head=logistic']"
    cli(*OWN_PARTS[:2], *files, "+experiment=vote", members, "+tfidf.analyzer=char", "cv=none")
    (vote,) = (tasklab.load_run(path) for path in records() if "vote" in path.name)
    assert vote.result["detector"]["members"][0]["features"][0]["settings"]["analyzer"] == "char"
    with pytest.raises(tasklab.UserError, match="--trust parts"):
        vote.detector.predict(["ban"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ensemble.members=[tfidf_nb]", "two or more"),
        ("ensemble.members=[tfidf_nb,tfidf_svn]", "Did you mean tfidf_svm"),
        ("ensemble.members=[tfidf_nb,'tfidf_svm split_seed=2']", "same for all members"),
        ("ensemble.weights=[1]", "list of 2 numbers"),
        ("+lm.max_tokens=9", "no member to pass that on to"),
        ("calibration.method=isotonic", "calibration.method must be one of"),
    ],
)
def test_a_wrong_ensemble_is_refused_before_any_run(override, message, files):
    with pytest.raises(tasklab.UserError, match=message):
        tasklab.run([*files, "+experiment=vote", override])
    assert not records()


def test_a_stack_learns_to_ignore_a_member_that_only_memorises():
    generator = np.random.default_rng(0)
    for split, seed in (("train", 0), ("test", 1)):
        rows = make_rows(160, seed)
        # The class shows only in the full stops, which the memorising member is not given.
        noise = make_rows(160, seed + 2, tilt=1)
        for row, other in zip(rows, noise, strict=True):
            row["text"] = other["text"] + "." * int(generator.poisson(1 + 5 * row["label"]))
        write_jsonl(f"{split}.jsonl", rows)
    members = (
        "'tfidf_svm tfidf.content_words_only=true head.c=100',"
        "'stylometry stylometry.groups=[punctuation]'"
    )
    data = ["dataset=files", "dataset.train=train.jsonl", "dataset.test=test.jsonl", "cv=none"]
    run = tasklab.run([*data, "+experiment=stack", f"ensemble.members=[{members}]"])
    assert run.metrics["test"]["accuracy"] > 0.85


def test_inner_folds_hold_out_what_was_asked_and_never_see_the_scored_fold(quick_run):
    seen = {}

    class Spy(WordShares):
        def fit(self, rows):
            seen[current().stage] = set(rows["id"]), set(rows["source"])

    options = ["cv.folds=2", "calibration.method=sigmoid", "calibration.cv=by_source"]
    quick_run(*options, features=Spy())
    for stage in ("fold1", "fold2", "refit"):
        (first, one), (second, other) = seen[f"{stage}/inner1"], seen[f"{stage}/inner2"]
        assert (one, other) == ({"domain1"}, {"domain0"})
        assert first | second == seen[stage][0]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", ["temperature", "sigmoid"])
def test_calibration_mends_an_overconfident_head(method, classes, quick_run):
    class Overconfident(Logistic):
        def predict_proba(self, features):
            sharp = super().predict_proba(features).astype(float) ** 8
            return sharp / sharp.sum(axis=1, keepdims=True)

    for split, seed in (("train", 0), ("test", 1)):
        write_jsonl(f"{split}.jsonl", make_rows(450, seed, classes, tilt=1.4))
    data = ["dataset=files", "dataset.train=train.jsonl", "dataset.test=test.jsonl", "cv=none"]
    plain = quick_run(*data, head=Overconfident())
    mended = quick_run(*data, f"calibration.method={method}", head=Overconfident())
    assert mended.metrics["test"]["ece"] < 0.07 < plain.metrics["test"]["ece"]
    texts = [row["text"] for row in read_jsonl("test.jsonl")]
    again = [row["score"] for row in mended.detector.predict(texts)]
    np.testing.assert_allclose(again, scores(mended, "test"), atol=1e-5)
    if method == "temperature":
        assert mended.metrics["test"]["accuracy"] == plain.metrics["test"]["accuracy"]


def test_calibration_error_worked_by_hand():
    probabilities = np.array([[0.95, 0.05], [0.05, 0.95], [0.35, 0.65], [0.35, 0.65]])
    metrics = calibration_scores(np.array([0, 0, 1, 1]), probabilities)
    assert metrics["ece"] == pytest.approx((0.45 + 0.35) / 2)
    assert metrics["brier"] == pytest.approx((0.05**2 + 0.95**2 + 2 * 0.35**2) / 4)


def test_a_member_may_have_a_seed_of_its_own(files):
    member = "features=stylometry head=sklearn +head.params.n_estimators=3"
    members = f'ensemble.members=["{member} seed=1","{member} seed=2"]'
    texts, by_method = [row["text"] for row in make_rows(9, seed=9)], []
    for method in ("vote", "stack"):
        run = tasklab.run([*files, f"+experiment={method}", members, "cv=none"])
        by_method.append([one.detector.predict_proba(texts) for one in run.detector.members])
    assert not np.allclose(*by_method[0])
    np.testing.assert_array_equal(*by_method)


@pytest.mark.parametrize("trained_on", [("en", "de"), ("de",)])
def test_a_fallback_by_language_keeps_its_first_member_to_that_language(trained_on):
    rows = [
        {"text": prose(n, language, machine=n % 2), "label": n % 2}
        for language in trained_on
        for n in range(30)
    ]
    overrides = ["+experiment=best_multi", "ensemble.members=[tfidf_nb,stylometry]", "cv=none"]
    detector = tasklab.load_run(tasklab.run(overrides, train=rows).path).detector
    texts = [prose(99, "en"), prose(99, "de")]
    own = [member.detector.predict_proba(texts) for member in detector.members]
    assert len(own) == len(trained_on)
    np.testing.assert_allclose(detector.predict_proba(texts), [own[0][0], own[-1][1]])
    if len(own) == 2:
        (terms,) = (part.terms for part in detector.members[0].detector.features.parts)
        assert "the" in terms
        assert "der" not in terms


def test_a_fallback_without_rows_in_its_first_language_can_be_calibrated(files):
    keys = ["+experiment=best_multi", MEMBERS, "ensemble.languages=[ja]", "cv=none"]
    run = tasklab.run([*files, *keys, "calibration.method=temperature"])
    second = tasklab.run([*files, "+experiment=stylometry", "head.c=0.1", "cv=none"])
    assert run.result["confusion"] == second.result["confusion"]


def planned(*overrides):
    return make_plan(compose_config(["+experiment=vote", *overrides])).detector


def test_keys_that_an_ensemble_has_no_use_for_reach_its_members():
    members = "'tfidf_nb augment.attacks=[case]','tfidf_nb calibration.method=percentile'"
    keys = [f"ensemble.members=[{members}]", "augment.share=0.1", "calibration.target_fpr=0.2"]
    augmented, calibrated = planned(*keys).inner()
    assert (augmented.attacks, augmented.share, calibrated.target_fpr) == (["case"], 0.1, 0.2)


def test_a_members_own_seed_is_noted_even_where_the_ensemble_has_the_same():
    members = "ensemble.members=[tfidf_nb,'tfidf_nb seed=1']"
    for seed in (0, 1):
        assert [member.seed for member in planned(members, f"seed={seed}").members] == [None, 1]


@pytest.mark.parametrize(
    ("experiment", "are_given"), [("gate", False), ("vote", False), ("stack", True)]
)
def test_ranks_become_probabilities_only_by_being_fitted(experiment, are_given, files):
    members = "ensemble.members=['tfidf_nb calibration.method=percentile',tfidf_nb]"
    run = tasklab.run([*files, f"+experiment={experiment}", members, "cv=none"])
    assert ("ece" in run.metrics["test"]) == are_given
    assert ("probabilities" in run.detector.predict(["ban den"], judge_all=True)[0]) == are_given


def test_a_score_far_above_tied_human_scores_is_flagged(quick_run):
    for seed, (split, count) in enumerate({"train": 300, "test": 40}.items()):
        write_jsonl(f"{split}.jsonl", make_rows(count, seed, tilt=1000))
    run = quick_run(
        "calibration.method=percentile",
        "cv=none",
        head=DecisionTreeClassifier(max_depth=1),
        features=Odd(),
    )
    assert (run.metrics["test"]["recall"], run.metrics["test"]["fpr"]) == (1, 0)


class Odd(WordShares):
    def transform(self, texts):
        return super().transform(texts)[:, 1::2].sum(axis=1, keepdims=True)


def test_a_classifier_that_keeps_its_sparse_rows_is_opened_again(files):
    keys = [
        "features=tfidf",
        "head=sklearn",
        "head.estimator=sklearn.neighbors.KNeighborsClassifier",
    ]
    assert tasklab.run([*files, *keys, "cv=none"]).detector.predict_proba(["ban"]).shape == (1, 2)
