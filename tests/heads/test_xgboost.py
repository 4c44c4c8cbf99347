import sys
from pathlib import Path

import pytest

from tasklab import UserError
from tasklab.heads.xgboost import Xgboost


def test_a_missing_openmp_gets_one_line_that_names_it(monkeypatch):
    Path("xgboost.py").write_text("raise ValueError('libxgboost.dylib could not be loaded.\\n...')")
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "xgboost", raising=False)
    with pytest.raises(UserError, match="brew install libomp") as refusal:
        Xgboost().prepare()
    assert "\n" not in str(refusal.value)
