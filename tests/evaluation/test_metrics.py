from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import permutation_test

from tasklab.data.task import BINARY, Task
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.metrics import CLASS_METRICS, TARGET_FPRS
from tasklab.evaluation.significance import holm, paired_p_value
from tasklab.evaluation.tasks import evaluation_of


def binary(scores):
    return np.c_[1 - np.array(scores), scores]


def assessed(truth, probabilities, units=None, task=BINARY, **options):
    gold = GoldRows(truth, np.arange(len(truth)) if units is None else units)
    return assess(task, gold, Predictions.of(task, probabilities), **options)


def test_binary_scores_equal_a_hand_computation():
    truth = np.array([0, 0, 0, 1, 1])
    values = assessed(truth, binary([0.1, 0.4, 0.7, 0.7, 0.9])).metrics
    expected = dict.fromkeys(("accuracy", "macro_f1", "micro_f1"), 4 / 5)
    expected |= {"balanced_accuracy": 5 / 6, "recall": 1, "fpr": 1 / 3}
    expected |= {"auroc": 5.5 / 6, "mcc": 2 / 3}
    assert {name: values[name] for name in expected} == pytest.approx(expected)
    assert not TARGET_FPRS.keys() & values.keys()


def test_recall_at_a_target_allows_exactly_that_many_accusations():
    humans = np.linspace(0.001, 0.1, 100)
    truth = np.r_[np.zeros(100, int), 1, 1, 1, 1]
    values = assessed(truth, binary([*humans, 0.2, 0.0995, 0.0955, 0.0945])).metrics
    assert (values["recall_at_1pct_fpr"], values["recall_at_5pct_fpr"]) == (0.5, 0.75)


def test_recall_at_a_target_never_splits_a_tie():
    truth = np.r_[np.zeros(100, int), 1, 1]
    values = assessed(truth, binary([*[0.1] * 98, 0.7, 0.7, 0.7, 0.9])).metrics
    assert (values["recall_at_1pct_fpr"], values["recall_at_5pct_fpr"]) == (0.5, 1)


@pytest.mark.parametrize(("humans", "defined"), [(15, 0), (19, 0), (20, 1), (99, 1), (100, 2)])
def test_recall_at_a_target_needs_enough_humans_to_measure_that_rate(humans, defined):
    scores = assessed(np.r_[np.zeros(humans, int), 1], binary([0.1] * humans + [0.9]))
    targets = ["recall_at_5pct_fpr", "recall_at_1pct_fpr"]
    assert [name for name in targets if name in scores.metrics] == targets[:defined]
    assert set(scores.undefined) == set(targets[defined:])


def test_what_one_class_cannot_give_is_named():
    scores = assessed(np.zeros(3, int), binary([0.1, 0.2, 0.9]))
    assert scores.metrics["fpr"] == pytest.approx(1 / 3)
    assert set(scores.undefined) == {
        *("recall", "auroc", "recall_at_1pct_fpr", "recall_at_5pct_fpr"),
        *("balanced_accuracy", "macro_f1", "mcc"),
        *(metric.name for metric in CLASS_METRICS if metric.of_confusion),
    }
    assert not scores.undefined.keys() & scores.metrics.keys()


@given(st.integers(0, 9999), st.integers(2, 4), st.integers(1, 200))
def test_a_resample_scores_as_its_repeated_rows_do(seed, classes, count):
    generator = np.random.default_rng(seed)
    task = Task(tuple("abcd"[:classes]))
    truth, weights = generator.integers(classes, size=count), generator.integers(3, size=count)
    weights[0] = 1
    tied = generator.integers(1, 6, size=(count, classes))
    probabilities = tied / tied.sum(axis=1, keepdims=True)
    rows = truth.repeat(weights), probabilities.repeat(weights, axis=0)
    repeated = assessed(*rows, task=task, intervals=()).metrics
    del repeated["ece"], repeated["brier"]
    predicted = Predictions.of(task, probabilities)
    statistics = evaluation_of(task).metric_groups(truth, predicted, TARGET_FPRS)
    weighted = {name: value for one in statistics for name, value in one(weights).items()}
    assert {name: weighted[name] for name in repeated} == pytest.approx(repeated)


def test_intervals_have_the_textbook_width_and_widen_for_copies(all_resamples):
    truth = np.arange(400) % 2
    probabilities = binary(np.where(np.arange(400) % 5 == 0, 1 - truth, truth))
    bounds = assessed(truth, probabilities).intervals["accuracy"]
    margin = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    assert bounds == pytest.approx([0.8 - margin, 0.8 + margin], abs=0.006)
    copies = assessed(truth.repeat(9), probabilities.repeat(9, 0), np.arange(400).repeat(9))
    assert copies.intervals["accuracy"] == bounds


def test_no_false_positive_seen_is_not_certainty():
    truth = np.arange(100) % 2
    assert assessed(truth, binary(truth)).intervals["fpr"] == pytest.approx([0, 0.0713], abs=1e-4)


def test_no_metric_is_certain_of_a_perfect_score():
    truth = np.arange(200) % 2
    bounds = assessed(truth, binary(truth)).intervals
    assert bounds["mcc"] == pytest.approx([0.926, 1], abs=1e-3)
    assert {"auroc", "macro_f1", "balanced_accuracy", "recall_at_1pct_fpr"} <= bounds.keys()
    for metric in (metric for metric in CLASS_METRICS if metric.name in bounds):
        width = np.ptp(bounds[metric.name]) / (metric.highest - metric.lowest)
        assert 0.015 < width < 0.04, metric.name


def test_the_interval_of_a_high_auroc_covers_it_on_few_rows():
    true, generator = 0.98, np.random.default_rng(0)
    gold, gap = GoldRows(np.arange(20) % 2, np.arange(20)), 2**0.5 * NormalDist().inv_cdf(true)
    drawn = (Predictions(scores=generator.normal(gap * gold.labels)) for _ in range(30))
    bounds = np.array([assess(BINARY, gold, one).intervals["auroc"] for one in drawn])
    assert ((bounds[:, 0] <= true) & (true <= bounds[:, 1])).mean() >= 0.93


def test_the_paired_test_is_mcnemars_for_independent_rows():
    first, second = np.array([1.0] * 9 + [0] + [1] * 20), np.array([0.0] * 9 + [1] + [1] * 20)
    assert paired_p_value(first, second, np.arange(30)) == pytest.approx(2 * 11 / 2**10)
    assert paired_p_value(first, first, np.arange(30)) == 1
    assert paired_p_value(
        first.repeat(5), second.repeat(5), np.arange(30).repeat(5)
    ) == pytest.approx(22 / 1024)


def test_the_paired_test_on_seed_means_agrees_with_an_exact_permutation_test():
    first, second = np.random.default_rng(3).integers(4, size=(2, 12)) / 3
    exact = permutation_test((first - second,), np.sum, permutation_type="samples").pvalue
    assert paired_p_value(first, second, np.arange(12)) == pytest.approx(exact, abs=0.01)


def test_holm():
    assert holm([0.04, 0.01, 0.03], 3) == pytest.approx([0.06, 0.03, 0.06])
    assert holm([0.5, 0.01], 6) == pytest.approx([1, 0.06])
