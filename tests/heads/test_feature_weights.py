import numpy as np
import pytest
from helpers import as_dataset, make_rows
from scipy.special import softmax

from tasklab.heads.linear import Linear
from tasklab.heads.sklearn import Sklearn
from tasklab.heads.xgboost import Xgboost

ROWS = make_rows(60)
# Only the middle feature tells the classes apart, and its unit is a hundredth of the others'.
FEATURES = np.random.default_rng(0).normal(size=(60, 3)) * [1, 100, 1]
FEATURES[:, 1] += [300 * row["label"] for row in ROWS]


def fitted(head):
    head.fit(FEATURES, as_dataset(ROWS))
    return head


@pytest.mark.parametrize(
    "head", [Linear(), Sklearn("sklearn.linear_model.LogisticRegression", standardise=True)]
)
def test_linear_weights_are_per_unit_of_the_raw_feature(head):
    weights = fitted(head).feature_weights()
    at_zero = np.log(head.predict_proba(np.zeros((1, 3))))
    expected = softmax(FEATURES @ weights.T + at_zero, axis=1)
    np.testing.assert_allclose(head.predict_proba(FEATURES), expected, atol=1e-9)


@pytest.mark.parametrize("head", [Xgboost(trees=5, feature_share=1), Sklearn()])
def test_trees_give_each_feature_a_share(head):
    shares = fitted(head).feature_weights()
    assert shares.shape == (3,)
    assert shares.sum() == pytest.approx(1)
    assert shares[1] > 0.5


def test_other_estimators_give_none():
    assert fitted(Sklearn("sklearn.svm.SVC")).feature_weights() is None
