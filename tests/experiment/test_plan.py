import pytest
from helpers import ROOT
from parts import Logistic

import tasklab
from tasklab.experiment.configs import compose_config, name_of_run


def test_xgboost_needs_some_features():
    with pytest.raises(
        tasklab.UserError, match=r"head\.feature_share must be a share, from 0\.001"
    ):
        tasklab.run(["+experiment=tfidf_xgb", "head.feature_share=0"])


def test_a_bug_in_a_users_constructor_is_not_taken_for_a_wrong_key(monkeypatch):
    monkeypatch.setattr(Logistic, "__init__", lambda self, **_: len(1))
    with pytest.raises(TypeError, match="has no len"):
        tasklab.run(["features=tfidf", "head=logistic"], config_dir=ROOT / "tests" / "conf")


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("+experiment=roberta", "roberta"),
        ("+experiment=roberta head.model=org/small-one", "small-one"),
        ("+experiment=radar classifier.model=models/mine/", "mine"),
        ("+experiment=roberta head.model=org/small-one name=ours", "ours"),
        ("+experiment=vote +head.model=org/small-one", "vote"),
    ],
)
def test_a_run_is_named_after_its_checkpoint(words, name):
    assert name_of_run(compose_config(words.split()), words) == name
