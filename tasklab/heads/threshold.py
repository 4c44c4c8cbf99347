"""A threshold on a single score, fitted on the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from tasklab.contracts import Direction, Form
from tasklab.data.rows import Dataset, numbers
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.evaluation.metrics import Ranking, best_threshold, threshold_at_fpr
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import choice, number, setting

# Beyond this, log-odds grow only by their logarithm, so that probabilities never tie at 1.
_LINEAR_RANGE = 20.0
_LEAST_SLOPE = 0.01


def probabilities_of(log_odds: np.ndarray) -> np.ndarray:
    """Human and machine, in the order of the scores."""
    size = np.abs(log_odds)
    excess = np.maximum(size - _LINEAR_RANGE, 0)
    bounded = np.sign(log_odds) * (size - excess + np.log1p(excess))
    return np.stack([expit(-bounded), expit(bounded)], axis=1)


def only_column(features: np.ndarray, head: str) -> np.ndarray:
    require(
        features.shape[1] == 1,
        f"head={head} takes one score, and these features have {features.shape[1]}. Choose one, "
        "as in lm.statistics=[lrr], or use head=linear.",
    )
    return features[:, 0].astype(np.float64)


def pooled(folds: Sequence[tuple[list[float], int]]) -> np.ndarray:
    """From each fold's `last_statistics`, scores that rank all rows together, machines higher.

    Probabilities cannot, because each fold measures from a threshold of its own.
    """
    scores = np.concatenate([own for own, _ in folds])
    directions = np.concatenate([[direction] * len(own) for own, direction in folds])
    # Folds that learnt opposite directions must be mirrored about the middle, or they cannot mix.
    middle = np.median(scores) if np.ptp(directions) else 0
    return np.asarray(directions * (scores - middle))


@dataclass
class Threshold:
    """Probabilities rise with the score on the machine side, so AUROC is the score's own."""

    target_fpr: float | None = setting(
        None,
        "The share of human texts to flag. If unset, it maximises balanced accuracy.",
        number(0, 1),
    )
    direction: str = setting(
        "auto",
        "Whether machines score higher or lower. `auto` follows the method's paper.",
        choice("auto", "learnt", "higher", "lower"),
    )

    accepts: ClassVar[tuple[Form, ...]] = ("dense",)
    is_binary: ClassVar[bool] = True
    version: ClassVar[int] = 2
    _published = None

    def orient(self, machine_is: Direction | None) -> None:
        self._published = machine_is

    def fit(self, features: np.ndarray, rows: Dataset) -> None:
        # Every run imports this module, and a finished one needs no scikit-learn.
        from sklearn.linear_model import LogisticRegression

        scores, is_machine = only_column(features, "threshold"), numbers(rows, "label") != HUMAN
        machine_is = (self._published or "learnt") if self.direction == "auto" else self.direction
        if machine_is == "learnt":
            machine_is = "higher" if Ranking(is_machine, scores).auroc() >= 0.5 else "lower"
        direction = 1 if machine_is == "higher" else -1
        scores *= direction
        human, machine = scores[~is_machine], scores[is_machine]
        if self.target_fpr is None:
            threshold = best_threshold(human, machine)
        else:
            threshold = threshold_at_fpr(human, self.target_fpr)
        # The spread of the middle, and a clip, keep one wild score from flattening the curve.
        spread = float(np.subtract(*np.percentile(scores, [90, 10])) or scores.std() or 1) / 2
        scaled = ((scores - threshold) / spread).clip(-5, 5)[:, None]
        slope = LogisticRegression().fit(scaled, is_machine).coef_.item()
        self._fitted: dict[str, Any] = {
            "machine_is": machine_is,
            "threshold": direction * threshold,
            "slope": direction * max(slope, _LEAST_SLOPE) / spread,
            "training_fpr": float((human > threshold).mean()),
            "training_recall": float((machine > threshold).mean()),
        }

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        self._scores = only_column(features, "threshold")
        return probabilities_of(self._fitted["slope"] * (self._scores - self._fitted["threshold"]))

    def last_statistics(self) -> tuple[list[float], int]:
        """The scores that `predict_proba` was last given, and the sign of a machine's."""
        return self._scores.tolist(), int(np.sign(self._fitted["slope"]))

    def report(self) -> dict[str, Any]:
        rule = self._fitted
        side = "above" if rule["machine_is"] == "higher" else "below"
        remark = (
            f"A text is flagged if it scores {side} "
            f"{rule['threshold']:.4g}. On the training split that is {rule['training_fpr']:.1%} of "
            f"the human texts and {rule['training_recall']:.1%} of the machine texts."
        )
        return rule | {"remark": remark}

    def save(self, folder: Path) -> None:
        write_json(folder / "threshold.json", self._fitted)

    def load(self, folder: Path) -> None:
        self._fitted = read_json(folder / "threshold.json")
