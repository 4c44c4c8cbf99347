from collections import Counter

import numpy as np
import pytest
from helpers import as_dataset, make_rows
from hypothesis import assume, given
from hypothesis import strategies as st

from tasklab import UserError
from tasklab.benchmarks.semeval.dataset import GENERATORS
from tasklab.context import using
from tasklab.data.corpus import hold_out, sample
from tasklab.data.task import BINARY
from tasklab.evaluation.folds import HeldOut, Stratified


@st.composite
def corpora(draw):
    """Rows with duplicates, groups, several sources and several generators."""
    generator = np.random.default_rng(draw(st.integers(0, 10_000)))
    count, grouped = draw(st.integers(60, 150)), draw(st.sampled_from([0, 0.2, 0.7]))
    rows = []
    for number in range(count):
        label = int(generator.random() < 0.6)
        text = f"text {generator.integers(8 * count)}"
        rows.append(
            {
                "id": number,
                "text": text.upper() + " " if number % 2 else text,
                "label": label,
                "model": f"gen{generator.integers(3)}" if label else "human",
                "source": f"domain{generator.integers(3)}",
                "group": f"g{generator.integers(count // 2)}"
                if generator.random() < grouped
                else None,
            }
        )
    return rows


def ties(rows, positions):
    texts = {rows[p]["text"].strip().lower() for p in positions}
    return texts | {rows[p]["group"] for p in positions if rows[p].get("group")}


def assert_sound(rows, folds):
    assert sorted(p for fold in folds for p in fold.scored) == list(range(len(rows)))
    for fold in folds:
        assert not ties(rows, fold.train) & ties(rows, fold.scored)
        assert {rows[p]["label"] for p in fold.train} == {0, 1}


@given(corpora(), st.integers(2, 5), st.integers(0, 99))
def test_stratified_folds(rows, count, seed):
    with using(split_seed=seed):
        folds = Stratified(count).split(as_dataset(rows), BINARY)
    assert_sound(rows, folds)
    assert len(folds) == count
    assert all(len(fold.train) + len(fold.scored) == len(rows) for fold in folds)


@given(corpora(), st.sampled_from(["source", "model"]))
def test_held_out_folds(rows, column):
    folds = HeldOut(column).split(as_dataset(rows), BINARY)
    assert_sound(rows, folds)
    for fold in folds:
        (value,) = {rows[p][column] for p in fold.scored if rows[p]["label"]}
        assert value not in {rows[p][column] for p in fold.train}
        assert {rows[p]["label"] for p in fold.scored} == {0, 1}


@given(st.lists(st.integers(5, 60), min_size=2, max_size=6))
def test_independent_rows_are_dealt_evenly(sizes):
    labels = np.repeat(range(len(sizes)), sizes).tolist()
    rows = [{"id": n, "text": str(n), "label": label} for n, label in enumerate(labels)]
    folds = Stratified().split(as_dataset(rows), GENERATORS)
    counts = np.array([np.bincount(np.array(labels)[fold.scored]) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_texts_that_normalise_alike_and_numbered_groups_stay_together():
    texts = ["it's so", "It\u2019s\u200b so", "a", "b", "c"]
    groups = [None, None, 3, 3, 4]
    rows = [{"id": n, "text": texts[n], "label": 0, "group": groups[n]} for n in range(5)]
    assert list(as_dataset(rows)["unit"]) == [0, 0, 1, 1, 2]


def test_a_parallel_corpus_can_hold_out_generators():
    rows = [
        {
            "id": f"{n}{model}",
            "text": f"{n} {model}",
            "label": int(model != "human"),
            "model": model,
            "group": str(n),
        }
        for n in range(20)
        for model in ("human", "a", "b")
    ]
    folds = HeldOut("model").split(as_dataset(rows), BINARY)
    assert_sound(rows, folds)
    assert [fold.name for fold in folds] == ["a 1/2", "a 2/2", "b 1/2", "b 2/2"]
    assert all(Counter(rows[p]["label"] for p in f.scored) == {0: 5, 1: 10} for f in folds)


def test_humans_from_a_source_of_their_own_are_spread():
    rows = [row | ({"source": "students"} if row["label"] == 0 else {}) for row in make_rows(40)]
    folds = HeldOut("source").split(as_dataset(rows), BINARY)
    assert_sound(rows, folds)
    assert [Counter(rows[p]["label"] for p in f.scored) for f in folds] == [{0: 10, 1: 10}] * 2


@pytest.mark.parametrize(
    ("scheme", "task", "change", "message"),
    [
        (HeldOut("model"), GENERATORS, {}, "generator is the label"),
        (HeldOut("source"), BINARY, {"source": None}, "needs a `source`"),
        (HeldOut("source"), BINARY, {"source": "one"}, "there are 1"),
        (Stratified(), BINARY, {"text": "same"}, "1 independent.*cv.folds=5"),
    ],
)
def test_impossible_folds_are_refused(scheme, task, change, message):
    with pytest.raises(UserError, match=message):
        scheme.split(as_dataset([row | change for row in make_rows(20)]), task)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), min_size=20), st.floats(0.05, 0.95)
)
def test_holding_out_keeps_units_whole_and_every_class_in_training(pairs, share):
    labels, units = np.array(pairs).T
    assume(len(set(units)) > 10)
    kept, held = hold_out(labels, units, share, 0, "share")
    assert sorted([*kept, *held]) == list(range(len(labels)))
    assert not set(units[kept]) & set(units[held])
    assert set(labels[kept]) == set(labels)


def test_a_sample_of_a_file_ordered_by_label_is_stratified():
    labels = np.repeat([1, 0, 2], [600, 300, 100])
    assert np.bincount(labels[sample(labels, 50, seed=0)]).tolist() == [15, 30, 5]
    assert sample(labels, 50, seed=0).tolist() != sample(labels, 50, seed=1).tolist()
