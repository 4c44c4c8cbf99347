"""scikit-learn's linear classifiers. Each is saved as the weights of one softmax layer."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from tasklab.context import current
from tasklab.contracts import Features, Form
from tasklab.data.rows import numbers
from tasklab.data.splitting import hold_out
from tasklab.errors import require, require_number
from tasklab.heads.weights import check_weights, row_weights
from tasklab.support.temperature import fit_sharpness

if TYPE_CHECKING:
    from datasets import Dataset

_MAX_ITERATIONS = 2000
_CALIBRATION_SHARE = 0.2

Layer = tuple[np.ndarray, np.ndarray]
"""Weights with a row for each class, and biases."""


class _SoftmaxLayer:
    accepts: ClassVar[tuple[Form, ...]] = ("dense", "sparse")
    _layer: Layer

    def predict_proba(self, features: Features) -> np.ndarray:
        return np.asarray(softmax(_logits(self._layer, features), axis=1))

    def save(self, folder: Path) -> None:
        arrays = zip(("weights", "biases"), map(np.ascontiguousarray, self._layer), strict=True)
        save_file(dict(arrays), folder / "layer.safetensors")

    def load(self, folder: Path) -> None:
        stored = load_file(folder / "layer.safetensors")
        self._layer = stored["weights"], stored["biases"]


def _logits(layer: Layer, features: Features) -> np.ndarray:
    return np.asarray(features @ np.ascontiguousarray(layer[0].T) + layer[1])


def _fit_layer(estimator: Any, features: Features, labels: np.ndarray, shares: np.ndarray) -> Layer:
    """Dense features are standardised, and the scaling is folded into the weights."""
    features = features.astype(np.float64)
    scaler = None if sparse.issparse(features) else StandardScaler().fit(features)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(scaler.transform(features) if scaler else features, labels, shares)
    if np.max(estimator.n_iter_) >= _MAX_ITERATIONS:
        current().note(f"The head had not converged after {_MAX_ITERATIONS:,} steps. Lower head.c.")
    weights, biases = estimator.coef_, estimator.intercept_
    if scaler:
        weights = weights / scaler.scale_
        biases = biases - weights @ scaler.mean_
    if len(weights) == 1:
        return np.vstack([np.zeros_like(weights), weights]), np.append(0, biases)
    return weights, biases


@dataclass
class Linear(_SoftmaxLayer):
    """Logistic regression."""

    c: float = 1.0
    class_weights: str | list[float] | None = None
    group_weights: str | None = None

    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require_number("head.c", self.c, 1e-12)
        check_weights(self.class_weights, self.group_weights)
        return {}

    def fit(self, features: Features, rows: Dataset) -> None:
        shares = row_weights(rows, self.class_weights, self.group_weights)
        estimator = LogisticRegression(C=self.c, max_iter=_MAX_ITERATIONS)
        self._layer = _fit_layer(estimator, features, numbers(rows, "label"), shares)


@dataclass
class Svm(Linear):
    """A margin is no probability, so its scale is fitted on a held-out slice. No label changes."""

    version: ClassVar[int] = 1

    def fit(self, features: Features, rows: Dataset) -> None:
        labels, units, seed = numbers(rows, "label"), numbers(rows, "unit"), current().seed
        estimator = LinearSVC(C=self.c, max_iter=_MAX_ITERATIONS, random_state=seed)
        shares = row_weights(rows, self.class_weights, self.group_weights)
        kept, held = hold_out(labels, units, _CALIBRATION_SHARE, seed, "head=svm's held-out share")
        trial = _fit_layer(estimator, features[kept], labels[kept], shares[kept])
        sharpness = fit_sharpness(_logits(trial, features[held]), labels[held])
        weights, biases = _fit_layer(estimator, features, labels, shares)
        self._layer = sharpness * weights, sharpness * biases


@dataclass
class NaiveBayes(_SoftmaxLayer):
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
