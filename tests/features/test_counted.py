"""TF-IDF, stylometry and the classical heads, against scikit-learn and plain definitions."""

import numpy as np
import pytest
from helpers import as_dataset, make_rows
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import hypergeom
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import tasklab
from tasklab.benchmarks.demo import read_articles
from tasklab.context import using
from tasklab.detectors.pipeline import Concat
from tasklab.features import stylometry
from tasklab.features.stylometry import Stylometry
from tasklab.features.tfidf import Tfidf
from tasklab.features.tokenising import split_words
from tasklab.heads.linear import Linear
from tasklab.heads.naive_bayes import NaiveBayes
from tasklab.heads.svm import Svm

NEWS = [" ".join(article.split()[:120]) for article in read_articles()[:40]]
NEWS_ROWS = as_dataset([{"id": n, "text": t, "label": n % 2} for n, t in enumerate(NEWS[:30])])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"tokenizer": split_words, "token_pattern": None, "ngram_range": (1, 2)}),
        ({"analyzer": "char"}, {"analyzer": "char", "ngram_range": (2, 4)}),
        ({"content_words_only": True, "max_n": 1}, {"stop_words": "english"}),
    ],
)
def test_tfidf_equals_scikit_learns_whatever_texts_came_before(ours, theirs):
    reference = TfidfVectorizer(min_df=2, sublinear_tf=True, **theirs).fit(NEWS[:30])
    extractor = Tfidf(**ours)
    with using():
        extractor._counter().counts(NEWS[::-1], [])
        extractor.fit(NEWS_ROWS)
        weights = extractor.transform(NEWS[25:])
    assert sorted(extractor.feature_names()) == list(reference.get_feature_names_out())
    expected = reference.transform(NEWS[25:])[
        :, [reference.vocabulary_[t] for t in extractor.feature_names()]
    ]
    np.testing.assert_allclose(weights.toarray(), expected.toarray(), atol=1e-6)


@given(st.lists(st.sampled_from([str(n) for n in range(30)]), min_size=1, max_size=120))
def test_lexical_diversity_follows_its_definitions(words):
    measures, size, draws = stylometry.diversity(words), min(50, len(words)), min(42, len(words))
    windows = [words[start : start + size] for start in range(len(words) - size + 1)]
    assert measures["mattr"] == pytest.approx(np.mean([len(set(own)) / size for own in windows]))
    drawn = [hypergeom.sf(0, len(words), words.count(word), draws) for word in set(words)]
    assert measures["hdd"] == pytest.approx(sum(drawn) / draws)


def test_style_of_a_text_worked_by_hand():
    measures = stylometry.measure("The cat sat. The cat sat on the mat, happily!")
    assert measures["burstiness"]["sentence_length"] == 5
    assert measures["burstiness"]["sentence_length_sd"] == 2
    assert measures["diversity"]["ttr"] == 0.6
    # Forwards: a factor ends at the fifth word. Backwards: at the ninth. Neither leaves a part.
    assert measures["diversity"]["mtld"] == 10
    assert measures["repetition"]["repeated_3grams"] == 1 / 8
    assert measures["punctuation"]["mark ,"] == 0.1
    assert measures["readability"]["flesch"] == pytest.approx(206.835 - 1.015 * 5 - 84.6 * 1.2)


@given(st.text(max_size=40))
def test_style_is_finite_for_any_text(text):
    assert np.isfinite(
        [v for group in stylometry.measure(text).values() for v in group.values()]
    ).all()


@pytest.mark.parametrize("analyzer", ["word", "char"])
def test_masked_terms_show_style_and_no_topic(analyzer):
    extractor = Tfidf(analyzer, mask_content_words=True)
    extractor.fit(NEWS_ROWS)
    texts = [
        "The police said, in 2001.",
        "The government warned, in 7.",
        "Police in the 2001 said.",
    ]
    first, same, other = extractor.transform(texts).toarray()
    assert (first == same).all()
    assert (first != other).any()


def test_stylometry_stands_beside_tfidf_under_naive_bayes():
    features = Concat([Tfidf(), Stylometry()])
    features.fit_transform(NEWS_ROWS)
    values = features.transform(NEWS)
    assert sparse.issparse(values)
    assert values.min() >= 0
    assert values.max() <= 1
    NaiveBayes().fit(values[:30], NEWS_ROWS)
    with pytest.raises(tasklab.UserError, match="never negative"):
        NaiveBayes().fit(-values[:30], NEWS_ROWS)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_saved_layer_decides_as_its_estimator_does(classes):
    rows = make_rows(90, classes=classes)
    labels = [row["label"] for row in rows]
    features = np.random.default_rng(0).random((120, 5)) * [1, 10, 100, 1, 0]
    pairs = [
        (Linear(), make_pipeline(StandardScaler(), LogisticRegression())),
        (NaiveBayes(), MultinomialNB(alpha=0.1)),
        (Svm(), make_pipeline(StandardScaler(), LinearSVC())),
    ]
    for head, estimator in pairs:
        head.fit(features[:90], as_dataset(rows))
        estimator.fit(features[:90], labels)
        probabilities = head.predict_proba(features)
        np.testing.assert_array_equal(probabilities.argmax(axis=1), estimator.predict(features))
        if hasattr(estimator, "predict_proba"):
            np.testing.assert_allclose(probabilities, estimator.predict_proba(features), atol=1e-6)
