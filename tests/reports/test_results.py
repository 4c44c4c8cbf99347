from statistics import NormalDist

import numpy as np
import pytest

from tasklab.data.task import BINARY, BOUNDARY
from tasklab.evaluation.significance import StoredRows, difference, paired_p_value
from tasklab.evaluation.tasks import evaluation_of
from tasklab.reports.results import Column, MetricValue, Results, Scoring, of_runs, systems_of

EVALUATION = evaluation_of(BINARY)


def cell(gold, log_odds, metric="auroc", copies=1):
    gold, scores = gold.repeat(copies), 1 / (1 + np.exp(-log_odds.repeat(copies)))
    predicted = BINARY.prediction_rows(range(len(gold)), np.c_[1 - scores, scores])
    rows = [row | {"gold": gold[n], "unit": n // copies} for n, row in enumerate(predicted)]
    scoring = Scoring(EVALUATION, lambda: rows)
    value = scoring.rows().metric_groups[metric]()[metric]
    return Results([MetricValue(None, 0, "test", scoring, metric, value)])


def against_the_first(cells, **options):
    column = Column("test", EVALUATION.metrics[cells[0][0].metric], cells)
    return column.compare(dict.fromkeys(range(len(cells)), 0), **options)


def test_a_large_difference_in_auroc_is_significant_among_eight_detectors():
    gold, generator = np.arange(300) % 2, np.random.default_rng(0)
    gaps = (1.8, *[0.4] * 7)
    cells = [cell(gold, gap * (gold - 0.5) + generator.normal(size=300)) for gap in gaps]
    tests = against_the_first(cells, any_pair=True)
    assert list(tests) == [1, 2, 3, 4, 5, 6, 7]
    assert all(test.p < 0.001 and not test.is_better for test in tests.values())
    plain = against_the_first(cells)
    assert min(t.p for t in tests.values()) / min(t.p for t in plain.values()) == pytest.approx(4)


def test_the_sign_flip_test_goes_below_the_number_of_its_draws():
    errors = np.arange(200) % 7 + 1.0
    assert 2.0**-199 <= paired_p_value(errors, np.zeros(200), np.arange(200)) < 1e-20


def test_equally_good_detectors_seldom_differ_on_a_few_units_however_often_copied():
    gold, generator = np.arange(16) % 2, np.random.default_rng(0)

    def p_value():
        cells = [cell(gold, gold - 0.5 + generator.normal(size=16), copies=5) for _ in range(2)]
        return against_the_first(cells)[1].p

    assert sum(p_value() < 0.05 for _ in range(40)) <= 3


def differs(gold, first, second, metric):
    """Each side has the log-odds of one or more seeds."""
    sides = ([cell(gold, seed)[0].scoring.rows() for seed in side] for side in (first, second))
    return difference(*sides, EVALUATION.metrics[metric])


def test_rare_gross_errors_that_the_rows_lack_make_no_detector_better():
    """Both have an AUROC of 0.98, but the first owes all its errors to 2% of the machines."""
    gold, generator = np.arange(150) % 2, np.random.default_rng(0)
    gap = 2**0.5 * NormalDist().inv_cdf(0.98)

    def p_value():
        missed = gold * (generator.random(150) < 0.02)
        steady = generator.normal(size=150) + gap * gold
        return differs(gold, [gold - 2.0 * missed], [steady], "auroc").p

    assert sum(p_value() < 0.05 for _ in range(60)) <= 3


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("metric", ["auroc", "macro_f1", "accuracy", "balanced_accuracy"])
def test_a_significant_difference_has_an_interval_without_zero(metric, seeds):
    gold, generator = np.arange(120) % 2, np.random.default_rng(0)
    good = generator.normal(size=(seeds, 120)) + 3 * (gold - 0.5)
    tests = [differs(gold, good, good - loss * (gold - 0.5), metric) for loss in np.arange(25) / 10]
    assert {test.p < 0.05 for test in tests} == {False, True}
    assert all(test.interval[0] > 0 for test in tests if test.p < 0.05)
    if metric != "accuracy":
        assert all(test.interval[0] <= 0 for test in tests if test.p > 0.0502)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "auroc"])
def test_no_error_in_a_rare_class_shows_little(metric):
    gold = 1 * (np.arange(1020) >= 20)
    missing = np.where(np.arange(1020) >= 990, -0.5, gold - 0.5)
    test = differs(gold, [gold - 0.5], [missing], metric)
    assert test.value == pytest.approx(0.015)
    assert test.p > 0.3
    assert test.interval[0] < -0.05


def test_a_boundary_at_the_first_word_is_no_class_of_its_own():
    def side(gold, error):
        chances = BOUNDARY.of_words([1.0 * (np.arange(60) >= label + error) for label in gold])
        rows = BOUNDARY.prediction_rows(range(len(gold)), chances)
        rows = [row | {"gold": gold[n], "unit": n} for n, row in enumerate(rows)]
        return [StoredRows(evaluation_of(BOUNDARY), rows)]

    gold, metric = np.r_[0, 10 + np.arange(199) % 20], evaluation_of(BOUNDARY).metrics["word_f1"]
    assert difference(side(gold, 1), side(gold, 20), metric).p < 1e-6


def test_accuracy_on_independent_rows_keeps_mcnemars_p_value():
    gold = np.arange(100) % 2
    wrong = np.where(np.arange(100) < 20, 0.5 - gold, gold - 0.5)
    assert differs(gold, [gold - 0.5], [wrong], "accuracy").p == pytest.approx(2 * 0.5**20)


@pytest.mark.parametrize("metric", ["auroc", "macro_f1", "accuracy", "fpr"])
def test_four_rows_cannot_show_a_difference(metric):
    gold = np.arange(4) % 2
    right, wrong = (cell(gold, sign * (gold - 0.5), metric) for sign in (1, -1))
    (test,) = against_the_first([wrong, right]).values()
    assert test.is_better
    assert test.p >= 0.125


def test_only_the_rows_that_both_scored_are_compared():
    gold, generator = np.arange(60) % 2, np.random.default_rng(0)
    good, poor = (gap * (gold - 0.5) + generator.normal(size=60) for gap in (2, 0.5))
    fewer = cell(gold[:40], poor[:40])
    expected = against_the_first([cell(gold[:40], good[:40]), fewer])
    assert against_the_first([cell(gold, good), fewer]) == expected
    assert against_the_first([fewer, cell(gold, good)])[1].p == pytest.approx(expected[1].p)


def seeds(metric, *scores):
    scoring = Scoring(EVALUATION, list)
    return Results(MetricValue(None, n, "test", scoring, metric, *s) for n, s in enumerate(scores))


def test_a_score_that_one_seed_lacks_is_undefined_and_not_tested():
    partial = seeds("auroc", (0.9, 0.8, 1.0), (None,))
    assert (partial.mean, partial.interval, partial.sd) == (None, None, None)
    assert against_the_first([seeds("auroc", (0.5, 0.4, 0.6)), partial]) == {}


def test_an_interval_over_seeds_stays_within_its_metrics_range():
    scores = (0.0, 0.0, 0.1), (0.4, 0.3, 0.5)
    assert seeds("fpr", *scores).interval == [0, 1]
    assert seeds("mcc", *scores).interval == [-1, 1]


def test_the_frame_holds_a_runs_recorded_scores(quick_run):
    run = quick_run("cv=none", "seed=3")
    results = of_runs(systems_of([run])).where("data", "test").where("metric", "accuracy")
    (score,) = results
    assert (score.seed, score.value) == (3, run.metrics["test"]["accuracy"])
    assert [score.low, score.high] == run.record.intervals["test"]["accuracy"]
