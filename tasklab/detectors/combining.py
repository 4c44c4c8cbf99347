"""A logistic regression from detectors' probabilities to new ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from tasklab.data.task import HUMAN
from tasklab.evaluation.temperature import fit_sharpness

# Far below any probability that still orders texts, and it keeps the logarithm of 0 finite.
_FLOOR = 1e-30
_MAX_ITERATIONS = 2000


@dataclass(frozen=True)
class Combiner:
    classes: list[int]
    """Those with training rows. The others keep probability 0."""
    weights: list[list[float]]
    biases: list[float]

    def __call__(self, members: Sequence[np.ndarray]) -> np.ndarray:
        logits = _log_odds(members, self.classes) @ np.array(self.weights).T + self.biases
        probabilities = np.zeros_like(members[0])
        probabilities[:, self.classes] = softmax(np.pad(logits, ((0, 0), (1, 0))), axis=1)
        return probabilities


def _log_odds(members: Sequence[np.ndarray], classes: list[int]) -> np.ndarray:
    """Of each class against the first."""
    logs = [np.log(probabilities[:, classes].clip(min=_FLOOR)) for probabilities in members]
    return np.hstack([member[:, 1:] - member[:, [HUMAN]] for member in logs])


def fit_logistic(members: Sequence[np.ndarray], labels: np.ndarray, c: float) -> Combiner:
    classes = np.unique(labels).tolist()
    fitted = LogisticRegression(C=c, max_iter=_MAX_ITERATIONS)
    fitted.fit(_log_odds(members, classes), labels)
    weights, biases = fitted.coef_, fitted.intercept_
    if len(classes) > 2:
        weights, biases = weights[1:] - weights[0], biases[1:] - biases[0]
    return Combiner(classes, weights.tolist(), biases.tolist())


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray) -> Combiner:
    classes, positions = np.unique(labels, return_inverse=True)
    logits = np.pad(_log_odds([probabilities], classes.tolist()), ((0, 0), (1, 0)))
    weights = fit_sharpness(logits, positions) * np.eye(len(classes) - 1)
    return Combiner(classes.tolist(), weights.tolist(), [0.0] * len(weights))
