"""The evaluation of subtask C. All errors are in words."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from tasklab.data.boundaries import Boundary, without_line_breaks
from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, column, ids_of, numbers, take
from tasklab.evaluation.diagnostics import EXCERPT_CHARACTERS, MISTAKES
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import Predictions
from tasklab.evaluation.intervals import Counted, Statistic
from tasklab.evaluation.metrics import BOUNDARY_METRICS
from tasklab.evaluation.tasks.base import Evaluation


class BoundaryEvaluation(Evaluation):
    task_type = Boundary
    metrics: ClassVar = {metric.name: metric for metric in BOUNDARY_METRICS}
    headline = metrics["mae"]
    baseline_titles: ClassVar = {"median": "training median", "formatting": "formatting only"}
    template = "boundary_report.html"

    @property
    def shown_metrics(self) -> Mapping[str, str]:
        return {"mae_without_line_breaks": "without line breaks"}

    def statistics(
        self, truth: np.ndarray, predicted: Predictions, fprs: Mapping[str, float]
    ) -> list[Statistic]:
        return [
            Counted.mean(metric.name, metric.of_rows(truth, predicted.labels))
            for metric in BOUNDARY_METRICS
            if metric.of_rows and predicted.labels is not None
        ]

    def row_objectives(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.asarray(-np.abs(truth - predicted))

    def baselines(self, corpus: Corpus, folds: Sequence[Fold]) -> dict[str, dict[str, float]]:
        train = corpus.train
        pairs = (
            {"cv": [(take(train, f.train), take(train, f.scored)) for f in folds]} if folds else {}
        )
        pairs |= {name: [(train, rows)] for name, rows in corpus.scored_splits().items()}
        errors = {}
        for split, parts in pairs.items():
            truth = np.concatenate([numbers(scored, "label") for _, scored in parts])
            guesses = np.concatenate([trivial_guesses(*part) for part in parts], axis=1)
            errors[split] = {"median": mae(truth, guesses[0]), "formatting": mae(truth, guesses[1])}
        return errors

    def stress_scores(
        self, texts: Sequence[str], truth: np.ndarray, predict: Callable[[Any], np.ndarray]
    ) -> dict[str, float]:
        """The detector gets single spaces only, and its errors count the original words."""
        plain, origins = zip(*map(without_line_breaks, texts), strict=True)
        labels = zip(origins, self.task.decode(predict(plain)), strict=True)
        predicted = np.array([positions[label] for positions, label in labels])
        return {"mae_without_line_breaks": mae(truth, predicted)}

    def page_values(self, rows: Dataset, predicted: Predictions) -> dict[str, Any]:
        """The largest errors, each with the words around the true boundary."""
        truth, labels = numbers(rows, "label"), np.asarray(predicted.labels)
        errors = np.abs(truth - labels)
        worst = np.argsort(-errors, kind="stable")[: min(MISTAKES, np.count_nonzero(errors))]
        ids, texts, half = ids_of(rows), column(rows, "text"), EXCERPT_CHARACTERS // 2
        misses = [
            {
                "id": ids[row],
                "true": truth[row],
                "predicted": labels[row],
                "human": " ".join(texts[row].split(" ")[: truth[row]])[-half:],
                "machine": " ".join(texts[row].split(" ")[truth[row] :])[:half],
            }
            for row in worst
        ]
        return {"misses": misses}


def mae(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.abs(truth - predicted).mean())


def trivial_guesses(train: Dataset, rows: Dataset) -> np.ndarray:
    """The training median; and the word after the last carriage return, where there is one."""
    median, texts = int(np.median(numbers(train, "label"))), column(rows, "text")
    after_return = [t.count(" ", 0, t.rfind("\r")) + 1 if "\r" in t else median for t in texts]
    return np.array([[median] * len(rows), after_return])


EVALUATION = BoundaryEvaluation
