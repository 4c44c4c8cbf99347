"""What a run's page shows of a split with classes: its curves and its worst mistakes."""

from typing import Any

import numpy as np

from tasklab.data.rows import Dataset, column, ids_of, numbers, take
from tasklab.data.task import HUMAN, Task

MISTAKES = 5
EXCERPT_CHARACTERS = 500
_RELIABILITY_BINS = 10
# Finer than a pixel of the plot, so thinning the ROC curve to this grid cannot be seen.
_ROC_DECIMALS = 3


def roc(truth: np.ndarray, scores: np.ndarray) -> list[tuple[float, float]]:
    """Any machine against human. Empty unless both occur."""
    from sklearn.metrics import roc_curve

    is_machine = truth != HUMAN
    if is_machine.all() or not is_machine.any():
        return []
    fpr, recall, _ = roc_curve(is_machine, scores)
    points = np.stack([fpr, recall], axis=1).round(_ROC_DECIMALS)
    return list(dict.fromkeys(map(tuple, points.tolist())))


def reliability(
    task: Task, truth: np.ndarray, probabilities: np.ndarray
) -> list[tuple[float, float, int]]:
    """For each band of the score: its mean, the share that is machine, and the rows in it."""
    scores = task.machine_scores(probabilities)
    bands = (scores * _RELIABILITY_BINS).astype(int).clip(max=_RELIABILITY_BINS - 1)
    members = [bands == band for band in np.unique(bands)]
    return [(scores[m].mean(), (truth[m] != HUMAN).mean(), int(m.sum())) for m in members]


def mistakes(task: Task, rows: Dataset, probabilities: np.ndarray) -> list[dict[str, Any]]:
    """The most confident mistakes: on human texts first, since those are accusations."""
    truth, predicted = numbers(rows, "label"), task.decode(probabilities)
    confidence = probabilities.max(axis=1)
    wrong = np.flatnonzero(truth != predicted)
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    is_human = truth[wrong] == HUMAN
    worst = np.concatenate([wrong[is_human][:MISTAKES], wrong[~is_human][:MISTAKES]])
    if not len(worst):
        return []
    shown = take(rows, worst)
    return [
        {
            "id": row_id,
            "true": task.classes[truth[position]],
            "predicted": task.classes[predicted[position]],
            "confidence": confidence[position],
            "text": text[:EXCERPT_CHARACTERS].strip()
            + ("\u2026" if len(text) > EXCERPT_CHARACTERS else ""),
        }
        for position, row_id, text in zip(worst, ids_of(shown), column(shown, "text"), strict=True)
    ]
