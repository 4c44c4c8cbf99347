"""Properties of `assess`, on rows that are built directly."""

from statistics import NormalDist

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sk

from tasklab.benchmarks import assess_on
from tasklab.data.task import BINARY, BOUNDARY, Task
from tasklab.evaluation import metrics as metrics_module
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.gold import GoldRows, Predictions

THREE = Task(("human", "a", "b"))


def sample(task, seed, count=160):
    """With tied scores, and units of several sizes."""
    generator, classes = np.random.default_rng(seed), len(task.classes)
    truth = generator.integers(classes, size=count)
    tied = generator.integers(1, 6, size=(count, classes)) + 2 * np.eye(classes)[truth]
    gold = GoldRows(
        truth,
        generator.integers(count, size=count),
        generator.integers(20, 150, size=count),
        {"source": generator.choice(["news", "wiki"], count).tolist()},
    )
    return gold, Predictions.of(task, tied / tied.sum(axis=1, keepdims=True))


def taken(gold, rows, units):
    columns = {name: [values[row] for row in rows] for name, values in gold.columns.items()}
    return GoldRows(gold.labels[rows], units[rows], gold.words[rows], columns)


@pytest.mark.parametrize("copies", [1, 7])
@pytest.mark.parametrize(("task", "benchmark"), [(BINARY, "raid"), (BINARY, "pan"), (THREE, None)])
def test_shuffling_renumbering_and_copying_units_change_nothing(
    task, benchmark, copies, monkeypatch
):
    monkeypatch.setattr(metrics_module, "RESAMPLES", 200)
    gold, predicted = sample(task, 0)
    generator = np.random.default_rng(1)
    rows = generator.permutation(np.arange(160).repeat(copies))
    moved = taken(gold, rows, 3 * generator.permutation(160)[gold.units])
    first = assess_on(benchmark, task, gold, predicted)
    second = assess_on(benchmark, task, moved, predicted[rows])
    assert {"raid": "raid_recall", "pan": "pan_mean", None: "mcc"}[benchmark] in first.intervals
    assert second.metrics == pytest.approx(first.metrics)
    assert second.intervals == {name: pytest.approx(v) for name, v in first.intervals.items()}
    assert second.undefined == first.undefined
    for kind in ("source", "length"):
        for name, part in first.slices[kind].items():
            assert second.slices[kind][name].undefined == part.undefined
            assert second.slices[kind][name].accuracy_interval == part.accuracy_interval


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("task", [BINARY, THREE])
def test_metrics_equal_scikit_learns(task, seed):
    gold, predicted = sample(task, seed)
    pair = gold.labels, predicted.labels
    expected = {
        "accuracy": sk.accuracy_score(*pair),
        "balanced_accuracy": sk.balanced_accuracy_score(*pair),
        "macro_f1": sk.f1_score(*pair, average="macro"),
        "micro_f1": sk.f1_score(*pair, average="micro"),
        "mcc": sk.matthews_corrcoef(*pair),
    }
    if task.is_binary:
        fpr, recall, _ = sk.roc_curve(gold.labels, predicted.scores, drop_intermediate=False)
        expected |= {
            "auroc": sk.roc_auc_score(gold.labels, predicted.scores),
            "recall": sk.recall_score(*pair),
            "fpr": 1 - sk.recall_score(*pair, pos_label=0),
            "recall_at_5pct_fpr": recall[fpr <= 0.05].max(),
            "brier": sk.brier_score_loss(gold.labels, predicted.scores),
        }
    metrics = assess(task, gold, predicted, intervals=()).metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_mcc_and_its_interval_may_be_negative(all_resamples):
    gold, predicted = sample(BINARY, 0)
    right = assess(BINARY, gold, Predictions(labels=predicted.labels))
    wrong = assess(BINARY, gold, Predictions(labels=1 - predicted.labels))
    assert wrong.metrics["mcc"] == pytest.approx(-right.metrics["mcc"])
    assert wrong.intervals["mcc"] == pytest.approx(-np.flip(right.intervals["mcc"]), abs=0.03)
    assert wrong.intervals["mcc"][1] < 0
    assert assess(BINARY, gold, Predictions(labels=0 * gold.labels)).metrics["mcc"] == 0


def test_ten_copies_of_ten_people_count_as_ten():
    truth = (np.arange(20) % 2).repeat(10)
    gold = GoldRows(truth, np.arange(20).repeat(10), np.ones(200))
    result = assess(BINARY, gold, Predictions(truth, truth))
    assert result.intervals["fpr"] == pytest.approx([0, 0.2775], abs=1e-4)
    assert {"recall_at_1pct_fpr", "recall_at_5pct_fpr"} == result.undefined.keys()
    (part,) = result.slices["length"].values()
    assert part.accuracy_interval == pytest.approx([0.8389, 1], abs=1e-4)


@pytest.mark.parametrize(("flagged", "humans"), [(0, 7), (3, 40), (50, 100), (12, 1000)])
def test_for_independent_rows_a_rate_has_about_wilsons_interval(flagged, humans, all_resamples):
    gold = GoldRows(np.zeros(humans, int), np.arange(humans))
    rate = assess(BINARY, gold, Predictions(labels=1 * (gold.units < flagged))).rate("fpr")
    wilson = binomtest(flagged, humans).proportion_ci(method="wilson")
    assert (rate["flagged"], rate["of"]) == (flagged, humans)
    assert rate["interval"] == pytest.approx(wilson, abs=1.5 / humans)


def test_labels_alone_and_scores_alone_give_their_own_metrics():
    gold, predicted = sample(BINARY, 0)
    both = assess(BINARY, gold, Predictions(predicted.labels, predicted.scores))
    labels = assess(BINARY, gold, Predictions(labels=predicted.labels))
    scores = assess(BINARY, gold, Predictions(scores=1024 * predicted.scores))
    assert scores.metrics.keys() == {"auroc", "recall_at_5pct_fpr"}
    assert labels.metrics | scores.metrics == both.metrics
    assert labels.intervals | scores.intervals == both.intervals
    assert "no labels" in scores.undefined["accuracy"]
    assert "no scores" in labels.undefined["auroc"]


def test_boundaries_need_only_labels():
    gold = GoldRows(np.array([10, 20, 30, 40]), np.arange(4))
    result = assess(BOUNDARY, gold, Predictions(labels=np.array([10, 18, 34, 50])))
    low, high = result.intervals["mae"]
    assert 0 <= low < result.metrics["mae"] == 4 < high <= 10


@pytest.mark.parametrize(("gap", "most"), [(1, 0.985), (3, 1)])
def test_intervals_cover_the_truth_where_a_units_rows_err_together(gap, most, monkeypatch):
    """With few errors, the widening makes them cover more often than 95%."""
    monkeypatch.setattr(metrics_module, "RESAMPLES", 200)
    normal, generator = NormalDist(), np.random.default_rng(0)
    right = normal.cdf(gap / 2)
    true = {"accuracy": right, "fpr": 1 - right, "macro_f1": right, "mcc": 2 * right - 1}
    true["auroc"] = normal.cdf(gap / 2**0.5)
    units = np.arange(120).repeat(4)
    gold, covered = GoldRows(units % 2, units), []
    for _ in range(100):
        noise = 0.8 * generator.normal(size=120)[units] + 0.6 * generator.normal(size=480)
        scores = noise + gap * (gold.labels - 0.5)
        bounds = assess(
            BINARY, gold, Predictions(1 * (scores > 0), scores), intervals=true
        ).intervals
        covered.append(
            [bounds[name][0] <= value <= bounds[name][1] for name, value in true.items()]
        )
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.mean(covered) < most
