"""Scores for one set of predictions."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from sklearn import metrics

from tasklab.data.task import HUMAN, Task
from tasklab.evaluation.thresholds import humans_needed, threshold_at_fpr

TARGET_FPRS = {"recall_at_1pct_fpr": 0.01, "recall_at_5pct_fpr": 0.05}
_CALIBRATION_BINS = 10


@dataclass
class Scores:
    values: dict[str, float]
    undefined: dict[str, str] = field(default_factory=dict)
    """The metrics that these rows cannot give, each with the reason."""
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)


def official_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """As the organisers compute them: macro-F1 is over the classes that are true or predicted."""
    with warnings.catch_warnings(action="ignore"):  # About slices that hold a single class.
        return {
            "accuracy": float(metrics.accuracy_score(truth, predicted)),
            "macro_f1": float(metrics.f1_score(truth, predicted, average="macro", zero_division=0)),
            "micro_f1": float(metrics.f1_score(truth, predicted, average="micro", zero_division=0)),
        }


def calibration_scores(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """The expected calibration error of the predicted class, and Brier's score on a 0-1 scale."""
    confidence = probabilities.max(axis=1)
    gaps = (probabilities.argmax(axis=1) == truth) - confidence
    bins = (confidence * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    errors = probabilities - np.eye(probabilities.shape[1])[truth]
    return {
        "ece": float(np.abs(np.bincount(bins, gaps)).sum() / len(truth)),
        "brier": float(np.square(errors).sum(axis=1).mean() / 2),
    }


def boundary_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    return {"mae": float(metrics.mean_absolute_error(truth, predicted))}


def score(task: Task, truth: np.ndarray, probabilities: np.ndarray) -> Scores:
    predicted = task.decode(probabilities)
    if task.is_boundary:
        return Scores(boundary_scores(truth, predicted))
    scores = Scores(official_scores(truth, predicted) | calibration_scores(truth, probabilities))
    if not task.is_binary:
        return scores
    is_machine = truth != HUMAN
    for name, rows, kind in (("recall", is_machine, "machine"), ("fpr", ~is_machine, "human")):
        if rows.any():
            scores.values[name] = float((predicted[rows] != HUMAN).mean())
        else:
            scores.undefined |= dict.fromkeys((name, "auroc", *TARGET_FPRS), f"no {kind} rows")
    if not scores.undefined:
        ranking = task.machine_scores(probabilities)
        scores.values["auroc"] = float(metrics.roc_auc_score(is_machine, ranking))
        for name, target in TARGET_FPRS.items():
            if (~is_machine).sum() < humans_needed(target):
                scores.undefined[name] = f"fewer than {humans_needed(target)} human rows"
                continue
            flagged = ranking > (threshold := threshold_at_fpr(ranking[~is_machine], target))
            scores.values[name] = float(flagged[is_machine].mean())
            scores.thresholds[name] = {
                "score_above": threshold,
                "fpr_reached": float(flagged[~is_machine].mean()),
            }
    return scores


def confusion_matrix(task: Task, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """True classes in rows, predicted classes in columns."""
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(
            metrics.confusion_matrix(truth, predicted, labels=np.arange(len(task.classes)))
        )


def per_class(task: Task, confusion: np.ndarray) -> dict[str, dict[str, float | None]]:
    """A score with nothing to divide by is None."""

    def ratio(part: float, whole: float) -> float | None:
        return part / whole if whole else None

    columns = (confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0))
    return {
        name: {
            "rows": true,
            "precision": ratio(right, predicted),
            "recall": ratio(right, true),
            "f1": ratio(2 * right, true + predicted),
        }
        for name, right, true, predicted in zip(
            task.classes, *(column.tolist() for column in columns), strict=True
        )
    }
