import pytest
from helpers import ROOT
from parts import Logistic

import tasklab


def test_xgboost_needs_some_features():
    with pytest.raises(
        tasklab.UserError, match=r"head\.feature_share must be a share, from 0\.001"
    ):
        tasklab.run(["+experiment=tfidf_xgb", "head.feature_share=0"])


def test_a_bug_in_a_users_constructor_is_not_taken_for_a_wrong_key(monkeypatch):
    monkeypatch.setattr(Logistic, "__init__", lambda self, **_: len(1))
    with pytest.raises(TypeError, match="has no len"):
        tasklab.run(["features=tfidf", "head=logistic"], config_dir=ROOT / "tests" / "conf")
