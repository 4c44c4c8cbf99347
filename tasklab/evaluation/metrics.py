"""The metrics of a task with classes. A new one is a line in `ClassMetrics.__call__`."""

from collections.abc import Mapping

import numpy as np

from tasklab.data.task import HUMAN, Task

TARGET_FPRS = {"recall_at_1pct_fpr": 0.01, "recall_at_5pct_fpr": 0.05}
_CALIBRATION_BINS = 10


class Ranking:
    """Human and machine rows in the order of their scores, sorted once for all resamples."""

    def __init__(self, is_machine: np.ndarray, scores: np.ndarray) -> None:
        levels, ranks = np.unique(-scores, return_inverse=True)
        # Neighbouring scores of one side alone act as one level, which leaves far fewer.
        sides = [np.bincount(ranks, side, len(levels)) > 0 for side in (~is_machine, is_machine)]
        kinds = sides[0] + 2 * sides[1]
        merged = np.cumsum((np.diff(kinds, prepend=kinds[:1]) != 0) | (kinds == 3))
        self._levels = int(merged.max(initial=0)) + 1
        self._steps = merged[ranks] + self._levels * is_machine

    def auroc(self, weights: np.ndarray | None = None) -> float:
        return self.scores({}, weights)["auroc"]

    def recall_at(self, fpr: float, weights: np.ndarray | None = None) -> float:
        """Under the lowest threshold that flags at most that share of the humans."""
        return self.scores({"recall": fpr}, weights)["recall"]

    def scores(self, fprs: Mapping[str, float], weights: np.ndarray | None) -> dict[str, float]:
        """AUROC, and under each name the recall at its false-positive rate."""
        counts = np.bincount(self._steps, weights, 2 * self._levels).reshape(2, -1)
        (humans, machines), (accused, caught) = counts, counts.cumsum(axis=1)
        pairs_in_order = (humans * (caught - machines / 2)).sum()
        found = {"auroc": float(pairs_in_order / (accused[-1] * caught[-1]))}
        allowed = (accused / accused[-1]).searchsorted(list(fprs.values()), side="right")
        for name, count in zip(fprs, allowed.tolist(), strict=True):
            found[name] = float(caught[count - 1] / caught[-1]) if count else 0.0
        return found


class ClassMetrics:
    """Called with how many times each row counts, which is how each metric gets its interval."""

    def __init__(self, task: Task, truth: np.ndarray, probabilities: np.ndarray) -> None:
        self._task, self._truth, self._predicted = task, truth, task.decode(probabilities)
        self._ranking = Ranking(truth != HUMAN, task.machine_scores(probabilities))

    def __call__(self, weights: np.ndarray | None = None) -> dict[str, float]:
        confusion = confusion_matrix(self._truth, self._predicted, len(self._task.classes), weights)
        rows = confusion.sum(axis=1)
        scores = label_scores(confusion)
        scores["balanced_accuracy"] = balanced_accuracy(confusion)
        if not self._task.is_binary:
            return scores
        if rows[1]:
            scores["recall"] = float(confusion[1, 1] / rows[1])
        if rows[HUMAN]:
            scores["fpr"] = float(confusion[HUMAN, 1] / rows[HUMAN])
        if rows.all():
            scores |= self._ranking.scores(TARGET_FPRS, weights)
        return scores


def confusion_matrix(
    truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """True classes in rows, predicted classes in columns."""
    return np.bincount(truth * classes + predicted, weights, classes**2).reshape(classes, classes)


def label_scores(confusion: np.ndarray) -> dict[str, float]:
    """As Task 8's scorer has them: macro-F1 is over the classes that are true or predicted."""
    right, involved = confusion.diagonal(), confusion.sum(axis=0) + confusion.sum(axis=1)
    accuracy = float(right.sum() / confusion.sum())
    macro_f1 = float((2 * right[involved > 0] / involved[involved > 0]).mean())
    return {"accuracy": accuracy, "macro_f1": macro_f1, "micro_f1": accuracy}


def f1_score(is_machine: np.ndarray, is_flagged: np.ndarray, weights: np.ndarray | None) -> float:
    """Of the machine class. 0 where no row is a machine's or flagged."""
    (_, accused), (missed, caught) = confusion_matrix(1 * is_machine, 1 * is_flagged, 2, weights)
    return float(2 * caught / (2 * caught + accused + missed or 1))


def balanced_accuracy(confusion: np.ndarray) -> float:
    """The mean of the classes' recalls."""
    rows = confusion.sum(axis=1)
    return float((confusion.diagonal()[rows > 0] / rows[rows > 0]).mean())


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
