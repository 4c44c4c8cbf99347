"""Logistic regression. Like the other linear heads, it is saved as one softmax layer."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from tasklab.context import current
from tasklab.contracts import Features, Form
from tasklab.data.rows import Dataset, numbers
from tasklab.training.weights import RowWeighting
from tasklab.util.settings import POSITIVE, setting

MAX_ITERATIONS = 2000

Layer = tuple[np.ndarray, np.ndarray]
"""Weights with a row for each class, and biases."""


class SoftmaxLayer:
    accepts: ClassVar[tuple[Form, ...]] = ("dense", "sparse")
    _layer: Layer

    def predict_proba(self, features: Features) -> np.ndarray:
        return np.asarray(softmax(logits_of(self._layer, features), axis=1))

    def feature_weights(self) -> np.ndarray:
        return self._layer[0]

    def save(self, folder: Path) -> None:
        arrays = zip(("weights", "biases"), map(np.ascontiguousarray, self._layer), strict=True)
        save_file(dict(arrays), folder / "layer.safetensors")

    def load(self, folder: Path) -> None:
        stored = load_file(folder / "layer.safetensors")
        self._layer = stored["weights"], stored["biases"]


def logits_of(layer: Layer, features: Features) -> np.ndarray:
    return np.asarray(features @ np.ascontiguousarray(layer[0].T) + layer[1])


def fit_layer(estimator: Any, features: Features, labels: np.ndarray, shares: np.ndarray) -> Layer:
    """Dense features are standardised, and the scaling is folded into the weights."""
    features = features.astype(np.float64)
    scaler = None if sparse.issparse(features) else StandardScaler().fit(features)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(scaler.transform(features) if scaler else features, labels, shares)
    if np.max(estimator.n_iter_) >= MAX_ITERATIONS:
        current().note(f"The head had not converged after {MAX_ITERATIONS:,} steps. Lower head.c.")
    weights, biases = estimator.coef_, estimator.intercept_
    if scaler:
        weights = weights / scaler.scale_
        biases = biases - weights @ scaler.mean_
    if len(weights) == 1:
        return np.vstack([np.zeros_like(weights), weights]), np.append(0, biases)
    return weights, biases


@dataclass
class Linear(SoftmaxLayer, RowWeighting):
    c: float = setting(1.0, "The inverse of the regularisation's strength.", POSITIVE)

    version: ClassVar[int] = 1

    def fit(self, features: Features, rows: Dataset) -> None:
        estimator = LogisticRegression(C=self.c, max_iter=MAX_ITERATIONS)
        self._layer = fit_layer(estimator, features, numbers(rows, "label"), self.row_weights(rows))
