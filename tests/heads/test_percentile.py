import numpy as np
import pytest
from datasets import Dataset

from tasklab.contracts import Tokens
from tasklab.errors import UserError
from tasklab.heads.percentile import Percentile

LENGTHS = (32, 256)


def texts_of(count, seed, machine_at=(0, 0, 0, 0)):
    """Short texts vary three times as much as long ones."""
    random, lengths = np.random.default_rng(seed), np.resize(LENGTHS, count)
    values = random.normal(size=(count, 4)) * np.sqrt(256 / lengths)[:, None] + machine_at
    rows = np.c_[np.log(lengths), values].astype(np.float32)
    return [Tokens(np.zeros((1, 2), int), row[None]) for row in rows]


@pytest.fixture(scope="module")
def head():
    features = texts_of(6000, 0) + texts_of(2000, 1, (0, 0, 0, 6))
    columns = {"label": [0] * 6000 + [1] * 2000, "source": np.resize(list("abc"), 8000).tolist()}
    fitted = Percentile(epochs=3)
    fitted.name_columns(["log_tokens", "quantile", "mattr", "word_length", "other"])
    fitted.fit(features, Dataset.from_dict(columns | {"unit": range(8000)}))
    return fitted


def test_humans_of_every_length_are_flagged_alike_and_spread_over_the_percentiles(head):
    scores = head.predict_proba(texts_of(20_000, 2))[:, 1]
    percentiles = head.percentiles(scores)
    assert ((percentiles >= 99) == (scores > 0.5)).all()
    for start in (0, 1):
        assert 0.004 < (scores[start::2] > 0.5).mean() < 0.016
        assert np.percentile(percentiles[start::2], [50, 90]) == pytest.approx([50, 90], abs=4)


@pytest.mark.parametrize("machine_at", [(0, 0, 0, 6), (3, 3, 3, 0)], ids=["learnt", "signal"])
def test_the_networks_or_the_signal_flag_a_text(head, machine_at):
    assert (head.predict_proba(texts_of(400, 3, machine_at))[1::2, 1] > 0.5).mean() > 0.9


def test_a_text_without_tokens_is_not_flagged_and_other_tokens_are_refused(head):
    nothing = Tokens(np.zeros((1, 2), int), np.array([[0, 9, 9, 9, 9]], np.float32))
    assert head.predict_proba([nothing])[0, 1] < 0.5
    with pytest.raises(UserError, match="needs features=profile"):
        Percentile().fit([Tokens(np.array([[0, 1], [1, 2]]), np.ones((2, 5)))], None)


def test_a_signal_is_named_and_a_wrong_name_is_refused():
    head = Percentile(signal=["matr"])
    head.name_columns(["log_tokens", "quantile", "mattr", "word_length", "other"])
    with pytest.raises(UserError, match="Did you mean mattr"):
        head.fit(texts_of(4, 0), Dataset.from_dict({"label": [0, 0, 1, 1]}))
