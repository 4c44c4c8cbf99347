"""Multinomial Naive Bayes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.naive_bayes import MultinomialNB

from tasklab.contracts import Features
from tasklab.data.rows import numbers
from tasklab.errors import require, require_number
from tasklab.heads.linear import SoftmaxLayer

if TYPE_CHECKING:
    from datasets import Dataset


@dataclass
class NaiveBayes(SoftmaxLayer):
    alpha: float = 0.1

    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require_number("head.alpha", self.alpha, 1e-10)
        return {}

    def fit(self, features: Features, rows: Dataset) -> None:
        require(
            features.min() >= 0,
            "head=naive_bayes needs features that are never negative, such as tfidf and "
            "stylometry. Use head=linear.",
        )
        estimator = MultinomialNB(alpha=self.alpha)
        estimator.fit(features.astype(np.float64), numbers(rows, "label"))
        self._layer = estimator.feature_log_prob_, estimator.class_log_prior_
