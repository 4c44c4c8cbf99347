"""What sets a detector's threshold, and what may not."""

import numpy as np
import pytest
from helpers import WORDS, as_dataset, make_rows, write_jsonl
from parts import Logistic, Stateless, WordShares
from scipy.special import expit, logit

import tasklab
from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.data.task import BINARY
from tasklab.detectors.calibrated import Balanced, Calibrated
from tasklab.detectors.loading import load_detector, write_checks
from tasklab.detectors.pipeline import Pipeline
from tasklab.heads.linear import Linear
from tasklab.heads.untrained import Untrained

TEST = make_rows(600, seed=1, tilt=1.3)
TEXTS = [row["text"] for row in TEST]


def uneven(humans, machines):
    rows = make_rows(400, tilt=1.3)
    return rows[::2][:humans] + rows[1::2][:machines]


def errors(detector):
    """The shares of the human texts that are flagged, and of the machine texts that are not."""
    flagged = detector.predict_proba(TEXTS)[:, 1] > 0.5
    return flagged[::2].mean(), 1 - flagged[1::2].mean()


@pytest.mark.parametrize(
    ("recipe", "sizes"),
    [
        ("+experiment=tfidf_svm", (40, 153)),
        ("+experiment=tfidf_nb", (40, 153)),
        ("+experiment=tfidf_nb", (153, 40)),
        ("+experiment=tfidf_nb calibration.method=sigmoid", (40, 153)),
        ("+experiment=tfidf_nb calibration.method=temperature", (40, 153)),
        ("+experiment=stack ensemble.members=[tfidf_nb,tfidf_svm] ensemble.folds=2", (40, 153)),
    ],
)
def test_the_share_of_each_class_does_not_set_the_threshold(recipe, sizes):
    run = tasklab.run([*recipe.split(), "cv=none"], train=uneven(*sizes), test=TEST)
    false_positives, misses = errors(run.detector)
    assert abs(false_positives - misses) < 0.25
    stored = [row["score"] for row in run.predictions("test")]
    assert run.detector.predict_proba(TEXTS)[:, 1] == pytest.approx(stored)


def test_task_8_and_a_users_own_weights_keep_the_threshold_that_the_head_learnt():
    rows, track = uneven(40, 153), TRACKS["subtask_a"]
    for split, content in (("train", rows), ("dev", TEST[:20]), ("test", TEST[20:40])):
        write_jsonl(f"semeval/{track.path(split)}", content)
    parts = {"features": WordShares(), "head": Linear(c=0.01)}
    official = tasklab.run(["dataset=subtask_a", "dataset.dir=semeval", "cv=none"], **parts)
    assert errors(official.detector)[0] > 0.9
    parts["head"].class_weights = [1, 1]
    assert errors(tasklab.run(["cv=none"], train=rows, **parts).detector)[0] > 0.9


@pytest.mark.parametrize(("sizes", "fits"), [((50, 55), 1), ((4, 40), 1), ((20, 60), 4)])
def test_inner_folds_are_fitted_only_where_they_are_needed_and_possible(sizes, fits):
    seen = []

    class Spy(Logistic):
        def fit(self, features, rows):
            seen.append(len(rows))
            super().fit(features, rows)

    detector = Balanced(Pipeline.of([WordShares()], Spy(), normalise=False))
    detector.fit(as_dataset(uneven(*sizes)), BINARY)
    assert (len(seen), seen[0]) == (fits, sum(sizes))
    assert ("balance" in detector.report()) == (sizes != (50, 55))


class OddShare(Stateless):
    """A probability of machine, which varies more in short texts."""

    yields = "dense"

    def transform(self, texts):
        odd = set(WORDS[1::2])
        return np.array(
            [[(sum(w in odd for w in t.split()) + 1) / (len(t.split()) + 2)] for t in texts]
        )


class OddLogOdds(OddShare):
    def transform(self, texts):
        return logit(super().transform(texts))


def test_an_untrained_head_refuses_probabilities_and_takes_log_odds():
    rows = as_dataset(make_rows(20))
    with pytest.raises(tasklab.UserError, match=r"takes log-odds.*head=threshold"):
        Pipeline.of([OddShare()], Untrained(), normalise=False).fit(rows, BINARY)
    detector = Pipeline.of([OddLogOdds()], Untrained(), normalise=False)
    detector.fit(rows, BINARY)
    assert detector.predict_proba(TEXTS)[:, 1] == pytest.approx(
        expit(OddLogOdds().transform(TEXTS)[:, 0])
    )


def test_any_detector_can_flag_the_same_share_of_humans_at_every_length(tmp_path):
    generator = np.random.default_rng(0)

    def texts(count, length, words=WORDS):
        return [" ".join(generator.choice(words, length)) for _ in range(count)]

    rows = [{"text": text, "label": 0} for text in texts(500, 256)]
    rows += [{"text": text, "label": 1} for text in texts(9, 256, WORDS[1::2])]
    plain = Pipeline.of([OddLogOdds()], Untrained(), normalise=False)
    detector = Calibrated(plain, "percentile", target_fpr=0.1)
    detector.fit(as_dataset([row | {"id": n} for n, row in enumerate(rows)]), BINARY)
    detector.save(tmp_path / "saved")
    write_checks(tmp_path / "saved", detector, [])
    detector = load_detector(tmp_path / "saved", [OddLogOdds])
    for length in (32, 256):
        judged = detector.predict(texts(500, length))
        assert 0.04 < np.mean([row["label"] for row in judged]) < 0.16
        assert all(row["percentile"] >= 90 for row in judged if row["label"])
    (machine,) = texts(1, 64, WORDS[1::2])
    assert detector.score_spans([machine], [[(0, 127)]])[0] > 0.5
