"""The evaluation of a task that gives each text a class."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from tasklab.data.corpus import Corpus
from tasklab.data.labels import read_known_classes
from tasklab.data.rows import Dataset, RowFile, column, numbers
from tasklab.data.task import HUMAN, Task
from tasklab.errors import require
from tasklab.evaluation import diagnostics, shortcuts
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.intervals import newcombe, resampled, widest, wilson
from tasklab.evaluation.metrics import (
    TARGET_FPRS,
    ClassMetrics,
    calibration_scores,
    confusion_matrix,
)
from tasklab.evaluation.tasks.base import Evaluation, Headline, Metric, Scores
from tasklab.evaluation.thresholds import humans_needed, threshold_at_fpr


class ClassEvaluation(Evaluation):
    task_type = Task
    # Plain accuracy would favour a detector that flags everyone, where machine rows prevail.
    headline = Headline(
        "accuracy", "accuracy", "%", 100, 1, 1, "balanced_accuracy", "balanced accuracy"
    )
    metrics: ClassVar = {
        "accuracy": Metric("accuracy"),
        "balanced_accuracy": Metric("balanced accuracy"),
        "macro_f1": Metric("macro-F1"),
        "micro_f1": Metric("micro-F1"),
        "auroc": Metric("AUROC"),
        "recall": Metric("recall"),
        "fpr": Metric("FPR", -1),
        "recall_at_1pct_fpr": Metric("recall at 1% FPR"),
        "recall_at_5pct_fpr": Metric("recall at 5% FPR"),
        "raid_recall": Metric("RAID's recall"),
        "pan_mean": Metric("PAN's mean"),
        "c_at_1": Metric("C@1"),
        "f1": Metric("F1"),
        "f05u": Metric("F0.5u"),
        "ece": Metric("ECE", -1),
        "brier": Metric("Brier", -1),
    }
    baseline_titles: ClassVar = {"majority": "majority class", "formatting": "formatting only"}
    template = "class_report.html"

    @property
    def shown_metrics(self) -> Mapping[str, str]:
        binary = ["auroc", "recall", "fpr"] if self.task.is_binary else []
        return {name: self.metrics[name].title for name in ("macro_f1", *binary)}

    def read_labels(self, file: RowFile) -> None:
        read_known_classes(file, self.task)

    def check_training(self, labels: np.ndarray) -> None:
        require(
            len(np.unique(labels)) > 1,
            f"Every training row is {self.task.classes[labels[0]]!r}, and a detector needs two "
            "classes to learn from. Files are often ordered by label: sample with dataset.limit, "
            "not from the top.",
        )

    def score(self, truth: np.ndarray, probabilities: np.ndarray) -> Scores:
        values = ClassMetrics(self.task, truth, probabilities)()
        scores = Scores(values | calibration_scores(truth, probabilities))
        if not self.task.is_binary:
            return scores
        for name, side in (("recall", "machine"), ("fpr", "human")):
            if name not in values:
                scores.undefined |= dict.fromkeys((name, "auroc", *TARGET_FPRS), f"no {side} rows")
        humans = self.task.machine_scores(probabilities)[truth == HUMAN]
        for name, target in TARGET_FPRS.items() if "auroc" in values else ():
            if len(humans) < humans_needed(target):
                del scores.values[name]
                scores.undefined[name] = f"fewer than {humans_needed(target)} human rows"
            else:
                above = threshold_at_fpr(humans, target)
                reached = float((humans > above).mean())
                scores.thresholds[name] = {"score_above": above, "fpr_reached": reached}
        return scores

    def weighted(self, truth: np.ndarray, probabilities: np.ndarray) -> ClassMetrics:
        return ClassMetrics(self.task, truth, probabilities)

    def intervals(
        self, truth: np.ndarray, probabilities: np.ndarray, units: np.ndarray
    ) -> dict[str, list[float]]:
        metrics = self.weighted(truth, probabilities)
        values, bounds = metrics(), resampled(metrics, units)
        # Resampling cannot imagine an error that did not happen: it puts 0 of 50 accused at [0, 0].
        sizes, humans = np.unique(truth, return_counts=True)[1], int((truth == HUMAN).sum())
        machines = len(truth) - humans
        trials = {"fpr": humans} | dict.fromkeys(("recall", *TARGET_FPRS), machines)
        # A mean over classes is as sure as one rate of this many rows.
        evened = round(len(sizes) ** 2 / (1 / sizes).sum())
        trials |= dict.fromkeys(("balanced_accuracy", "macro_f1"), evened)
        for name, drawn in bounds.items():
            if name == "auroc":
                bounds[name] = widest(drawn, newcombe(values[name], humans, machines))
            else:
                count = trials.get(name, len(truth))
                bounds[name] = widest(drawn, wilson(round(values[name] * count), count))
        return bounds

    def row_objectives(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        sizes = np.bincount(truth)
        return np.asarray(
            (truth == predicted) * len(truth) / np.count_nonzero(sizes) / sizes[truth]
        )

    def baselines(self, corpus: Corpus, folds: Sequence[Fold]) -> dict[str, dict[str, float]]:
        labels = numbers(corpus.train, "label")
        commonest = np.bincount(labels).argmax()
        marks = shortcuts.measure(column(corpus.train, "text"))
        found = {}
        if folds:
            found["cv"] = {
                "majority": float((labels == commonest).mean()),
                "formatting": shortcuts.cross_validated_accuracy(marks, labels, folds),
            }
        for name, rows in corpus.scored_splits().items():
            truth = numbers(rows, "label")
            guessed = shortcuts.guess(marks, labels, shortcuts.measure(column(rows, "text")))
            found[name] = {
                "majority": float((truth == commonest).mean()),
                "formatting": float((guessed == truth).mean()),
            }
        return found

    def confusion(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return confusion_matrix(truth, predicted, len(self.task.classes))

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

    def page_values(self, rows: Dataset, probabilities: np.ndarray) -> dict[str, Any]:
        truth = numbers(rows, "label")
        return {
            "roc": diagnostics.roc(self.task, truth, probabilities),
            "reliability": diagnostics.reliability(self.task, truth, probabilities),
            "mistakes": diagnostics.mistakes(self.task, rows, probabilities),
        }


EVALUATION = ClassEvaluation
