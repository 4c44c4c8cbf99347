from itertools import pairwise

import numpy as np
import pytest
from helpers import as_dataset, make_rows
from hypothesis import given
from hypothesis import strategies as st

from tasklab.benchmarks.demo import read_articles
from tasklab.context import using
from tasklab.features.detectgpt import DetectGpt, Refiller, choose_masks
from tasklab.features.lm import Lm
from tasklab.models.hub import fetch_model

T5 = "google-t5/t5-small"


def refiller(folder, copies=3):
    return Refiller(fetch_model(folder, None, "filler"), "filler", copies, 0.15)


@given(st.integers(3, 100), st.floats(0.01, 0.599), st.integers(0, 99))
def test_masks_are_two_words_long_and_never_touch(count, share, seed):
    words = np.array([(2 * word, 2 * word + 1) for word in range(count)])
    masks = choose_masks(words, share, np.random.default_rng(seed))
    assert len(masks) == max(1, round(share * count / 2))
    assert all(end - start == 3 for start, end in masks)
    assert all(after[0] - before[1] > 1 for before, after in pairwise(masks))


def test_the_score_is_the_fall_in_likelihood_over_its_spread(hub_model, tiny, tmp_path):
    text, other = (" ".join(article.split()[:30]) for article in read_articles()[:2])
    (copies,) = refiller(hub_model(T5)).perturb([text])
    assert len({text, *copies}) == 4
    assert all(len(set(copy.split()) & set(text.split())) > 18 for copy in copies)
    with using(cache_dir=tmp_path / "other"):
        assert refiller(hub_model(T5)).perturb([other, text])[1] == copies

    own, *fallen = np.ravel(
        Lm(statistics=["log_likelihood"], model=tiny.lm)._measure([text, *copies])
    )
    (score,) = DetectGpt(model=tiny.lm, filler=hub_model(T5), perturbations=3)._measure([text])
    assert score == pytest.approx((own - np.mean(fallen)) / np.std(fallen, ddof=1))


def test_long_texts_and_a_filler_that_fills_nothing_come_to_an_end(tiny):
    long = "ban den " * 110
    assert all(len(copy) > 0.8 * len(long) for copy in refiller(tiny.filler).perturb([long])[0])
    extractor = DetectGpt(model=tiny.lm, filler=tiny.filler, perturbations=2, max_tokens=128)
    extractor.fit(as_dataset(make_rows(4)))
    assert np.isfinite(extractor.transform(["", "ban", "ban den", long * 200])).all()
