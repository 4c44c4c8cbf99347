"""Multinomial Naive Bayes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.naive_bayes import MultinomialNB

from tasklab.contracts import Features
from tasklab.data.rows import Dataset, numbers
from tasklab.errors import require
from tasklab.heads.linear import SoftmaxLayer
from tasklab.util.settings import number, setting


@dataclass
class NaiveBayes(SoftmaxLayer):
    alpha: float = setting(0.1, "Additive smoothing.", number(1e-10))

    version: ClassVar[int] = 1

    def fit(self, features: Features, rows: Dataset) -> None:
        require(
            features.min() >= 0,
            "head=naive_bayes needs features that are never negative, such as tfidf and "
            "stylometry. Use head=linear.",
        )
        estimator = MultinomialNB(alpha=self.alpha)
        estimator.fit(features.astype(np.float64), numbers(rows, "label"))
        self._layer = estimator.feature_log_prob_, estimator.class_log_prior_
