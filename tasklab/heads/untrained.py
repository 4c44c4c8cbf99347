"""A head that learns nothing: the one feature is the log-odds of machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tasklab.contracts import Form
from tasklab.heads.threshold import only_column, probabilities_of


@dataclass
class Untrained:
    accepts: ClassVar[tuple[Form, ...]] = ("dense",)
    is_binary: ClassVar[bool] = True
    takes_log_odds: ClassVar[bool] = True
    sets_threshold: ClassVar[bool] = True
    version: ClassVar[int] = 1

    def method_title(self, features: str) -> str:
        return features

    def fit(self, features: np.ndarray, rows: Any) -> None:
        """There is nothing to learn, and so nothing to save or load."""

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return probabilities_of(only_column(features, "untrained"))

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...
