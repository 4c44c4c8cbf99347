"""The evaluation of a task that gives each text a class."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN, Task
from tasklab.errors import require
from tasklab.evaluation import diagnostics, shortcuts
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.intervals import Counted, Statistic, Weighted, count_units
from tasklab.evaluation.metrics import (
    CLASS_METRICS,
    Ranking,
    calibration_scores,
    confusion_matrix,
)
from tasklab.evaluation.tasks.base import Evaluation
from tasklab.evaluation.thresholds import humans_needed, threshold_at_fpr

_FEWEST_LEFT = 10


def is_remnant(left: int, left_out: int) -> bool:
    """Whether leaving out a side's trained rows leaves too few to be a sample of that side."""
    return 0 < left < min(_FEWEST_LEFT, (left + left_out) / 10)


class ClassEvaluation(Evaluation):
    task_type = Task
    metrics: ClassVar = {metric.name: metric for metric in CLASS_METRICS}
    headline = metrics["accuracy"]
    baseline_titles: ClassVar = {"majority": "majority class", "formatting": "formatting only"}
    template = "class_report.html"

    @property
    def shown_metrics(self) -> Mapping[str, str]:
        binary = ["auroc", "recall", "fpr"] if self.task.is_binary else []
        return {name: self.metrics[name].title for name in ("macro_f1", *binary)}

    def check_training(self, labels: np.ndarray) -> None:
        require(
            len(np.unique(labels)) > 1,
            f"Every training row is {self.task.classes[labels[0]]!r}, and a detector needs two "
            "classes to learn from. Files are often ordered by label: sample with dataset.limit, "
            "not from the top.",
        )

    def statistics(
        self, truth: np.ndarray, predicted: Predictions, fprs: Mapping[str, float]
    ) -> list[Statistic]:
        statistics: list[Statistic] = []
        if (labels := predicted.labels) is not None:
            size, formulas = len(self.task.classes), {}
            for metric in CLASS_METRICS:
                if metric.of_rows and (self.task.is_binary or not metric.side):
                    statistics.append(Counted.mean(metric.name, metric.of_rows(truth, labels)))
                elif metric.of_confusion:
                    formulas[metric.name] = partial(_of_cells, metric.of_confusion, size)
            statistics.append(Counted(formulas, truth * size + labels, size**2, slice(None), truth))
        if (scores := predicted.scores) is not None and self.task.is_binary:
            ranking = Ranking(truth != HUMAN, scores)
            statistics.append(Weighted(partial(ranking.scores, fprs), truth != HUMAN, [scores]))
        return statistics

    def undefined(
        self,
        gold: GoldRows,
        predicted: Predictions,
        fprs: Mapping[str, float],
        left_out: np.ndarray,
    ) -> dict[str, str]:
        """Of two reasons for one metric, the later is given."""
        is_human, reasons = gold.labels == HUMAN, {}
        metrics = [metric for metric in CLASS_METRICS if self.task.is_binary or not metric.side]
        of_confusion = [metric.name for metric in metrics if metric.of_confusion]
        of_ranking = ["auroc", *fprs] if self.task.is_binary else []
        for name, fpr in fprs.items() if self.task.is_binary else ():
            if count_units(gold.units[is_human]) < humans_needed(fpr):
                reasons[name] = f"fewer than {humans_needed(fpr)} independent human rows"
        if np.ptp(gold.labels) == 0:
            reasons |= dict.fromkeys(of_confusion, "only one class")
        for side, is_wanted in (("machine", False), ("human", True)):
            left, gone = np.sum(is_human == is_wanted), np.sum((left_out == HUMAN) == is_wanted)
            names = [metric.name for metric in metrics if metric.side == side] + of_ranking
            if not left:
                reasons |= dict.fromkeys(names, f"no {side} rows")
            elif is_remnant(left, gone):
                reason = f"only {left} of {left + gone:,} {side} rows are new to the detector"
                reasons |= dict.fromkeys(names + of_confusion, reason)
        if predicted.labels is None:
            of_labels = [metric.name for metric in metrics if metric.of_rows] + of_confusion
            reasons |= dict.fromkeys(of_labels, "the predictions have no labels")
        if predicted.scores is None:
            reasons |= dict.fromkeys(of_ranking, "the predictions have no scores")
        return reasons

    def details(
        self, truth: np.ndarray, predicted: Predictions, fprs: Mapping[str, float]
    ) -> dict[str, Any]:
        details: dict[str, Any] = {"thresholds": {}}
        if predicted.labels is not None:
            details["confusion"] = confusion_matrix(truth, predicted.labels, len(self.task.classes))
        if predicted.probabilities is not None:
            details["metrics"] = calibration_scores(truth, predicted.probabilities)
        if predicted.scores is not None and self.task.is_binary:
            humans = predicted.scores[truth == HUMAN]
            for name, fpr in fprs.items():
                above = threshold_at_fpr(humans, fpr)
                reached = float((humans > above).mean())
                details["thresholds"][name] = {"score_above": above, "fpr_reached": reached}
        return details

    def row_objectives(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        sizes = np.bincount(truth)
        return np.asarray(
            (truth == predicted) * len(truth) / np.count_nonzero(sizes) / sizes[truth]
        )

    def baselines(self, corpus: Corpus, folds: Sequence[Fold]) -> dict[str, dict[str, float]]:
        labels = numbers(corpus.train, "label")
        commonest = np.bincount(labels).argmax()
        marks = shortcuts.measure(column(corpus.train, "text"))
        accuracies = {}
        if folds:
            accuracies["cv"] = {
                "majority": float((labels == commonest).mean()),
                "formatting": shortcuts.cross_validated_accuracy(marks, labels, folds),
            }
        for name, rows in corpus.scored_splits().items():
            truth = numbers(rows, "label")
            guessed = shortcuts.guess(marks, labels, shortcuts.measure(column(rows, "text")))
            accuracies[name] = {
                "majority": float((truth == commonest).mean()),
                "formatting": float((guessed == truth).mean()),
            }
        return accuracies

    def remarks(self, baselines: Mapping[str, Mapping[str, float]]) -> list[str]:
        explained = [
            f"{self.headline.show(scores['formatting'])} on {split}"
            for split, scores in baselines.items()
            if scores["formatting"] >= scores["majority"] + shortcuts.MARGIN
        ]
        if not explained:
            return []
        return [
            f"Formatting and length alone score {' and '.join(explained)}, so a high score there "
            "need not be about the writing. See `tasklab check`."
        ]

    def page_values(self, rows: Dataset, predicted: Predictions) -> dict[str, Any]:
        truth, probabilities = numbers(rows, "label"), np.asarray(predicted.probabilities)
        return {
            "roc": diagnostics.roc(truth, np.asarray(predicted.scores)),
            "reliability": diagnostics.reliability(self.task, truth, probabilities),
            "mistakes": diagnostics.mistakes(self.task, rows, probabilities),
        }


def _of_cells(formula: Callable[[np.ndarray], Any], classes: int, counts: np.ndarray) -> Any:
    return formula(counts.reshape(*counts.shape[:-1], classes, classes))


EVALUATION = ClassEvaluation
