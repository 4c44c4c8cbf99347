"""Gradient-boosted trees, by XGBoost."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from tasklab.context import current
from tasklab.contracts import Features, Form
from tasklab.data.rows import Dataset, numbers
from tasklab.errors import UserError
from tasklab.util.settings import POSITIVE, SHARE, Rule, setting, whole

_FEATURE_SHARE = Rule("a share, from 0.001 to 1", lambda v: SHARE.allows(v) and v >= 0.001)


def _library() -> Any:
    try:
        return import_module("xgboost")
    except ValueError as error:  # XGBoostError, which cannot be imported either.
        raise UserError(
            "XGBoost cannot load its native library, which needs OpenMP. Install that: "
            "`brew install libomp` on macOS, or the package libgomp on Linux."
        ) from error


@dataclass
class Xgboost:
    trees: int = setting(200, "The number of trees.", whole())
    depth: int = setting(4, "The depth of each tree.", whole())
    learning_rate: float = setting(0.1, "How much each tree counts.", POSITIVE)
    feature_share: float = setting(
        0.5, "The share of features that each tree may use.", _FEATURE_SHARE
    )

    accepts: ClassVar[tuple[Form, ...]] = ("dense", "sparse")
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        _library()
        return {}

    def fit(self, features: Features, rows: Dataset) -> None:
        xgboost, labels = _library(), numbers(rows, "label")
        classes = int(labels.max()) + 1
        objective: dict[str, Any] = {"objective": "multi:softprob", "num_class": classes}
        options = {
            "max_depth": self.depth,
            "eta": self.learning_rate,
            "colsample_bytree": self.feature_share,
            "seed": current().seed,
            # Every node keeps a histogram of every feature, and sparse features are many.
            "max_bin": 16 if sparse.issparse(features) else 256,
            **(objective if classes > 2 else {"objective": "binary:logistic"}),
        }
        self._booster = xgboost.train(options, xgboost.DMatrix(features, labels), self.trees)

    def predict_proba(self, features: Features) -> np.ndarray:
        margins = self._booster.predict(_library().DMatrix(features), output_margin=True)
        if margins.ndim == 1:
            margins = np.stack([np.zeros_like(margins), margins], axis=1)
        return np.asarray(softmax(margins.astype(np.float64), axis=1))

    def feature_weights(self) -> np.ndarray:
        """Each feature's share of the gain of all splits."""
        gains = np.zeros(self._booster.num_features())
        for name, gain in self._booster.get_score(importance_type="total_gain").items():
            gains[int(name.removeprefix("f"))] = gain
        return np.asarray(gains / (gains.sum() or 1))

    def save(self, folder: Path) -> None:
        (folder / "trees.json").write_bytes(self._booster.save_raw("json"))

    def load(self, folder: Path) -> None:
        self._booster = _library().Booster(model_file=folder / "trees.json")
