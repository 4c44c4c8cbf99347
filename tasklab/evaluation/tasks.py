"""All that differs between kinds of task in metrics, baselines and a run's page."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, column, ids_of, numbers, take
from tasklab.data.task import HUMAN, Boundary, Task, without_line_breaks
from tasklab.errors import require
from tasklab.evaluation import shortcuts
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.metrics import (
    BOUNDARY_METRICS,
    CLASS_METRICS,
    CountMetrics,
    Metric,
    MetricGroup,
    Ranking,
    RankingMetrics,
    calibration_scores,
    confusion_matrix,
    count_units,
    humans_needed,
    threshold_at_fpr,
)
from tasklab.util.settings import choice

_FEWEST_LEFT = 10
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


def mistakes(task: Task, rows: Dataset, predictions: Predictions) -> list[dict[str, Any]]:
    """The most confident mistakes: on human texts first, since those are false positives."""
    truth, predicted = numbers(rows, "label"), np.asarray(predictions.labels)
    known, scores = predictions.probabilities, np.asarray(predictions.scores)
    confidence = np.abs(scores - 0.5) if known is None else known.max(axis=1)
    wrong = np.flatnonzero(truth != predicted)
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    is_human = truth[wrong] == HUMAN
    worst = np.concatenate([wrong[is_human][:MISTAKES], wrong[~is_human][:MISTAKES]])
    ids, texts = ids_of(rows), column(rows, "text")
    return [
        {
            "id": ids[row],
            "true": task.classes[truth[row]],
            "predicted": task.classes[predicted[row]],
            "confidence": None if known is None else confidence[row],
            "text": texts[row][:EXCERPT_CHARACTERS].strip()
            + ("\u2026" if len(texts[row]) > EXCERPT_CHARACTERS else ""),
        }
        for row in worst
    ]


@dataclass(frozen=True)
class Evaluation(ABC):
    task: Task

    task_type: ClassVar[type[Task]]
    headline: ClassVar[Metric]
    """The metric that is shown first."""
    metrics: ClassVar[Mapping[str, Metric]]
    """All that a record may hold."""
    baseline_titles: ClassVar[Mapping[str, str]]
    template: ClassVar[str]
    """Of a run's page, in reports/templates/."""

    @property
    @abstractmethod
    def shown_metrics(self) -> Mapping[str, str]:
        """Those that stand beside the headline, with their titles."""

    @property
    def own_metrics(self) -> list[Metric]:
        """Only a binary task has those of one side, such as the false-positive rate."""
        return [m for m in self.metrics.values() if self.task.is_binary or not m.side]

    def metric(self, name: str, key: str) -> Metric:
        """`key` is the setting that named it."""
        choice(*self.metrics).check(key, name)
        return self.metrics[name]

    def check_training(self, labels: np.ndarray) -> None:  # noqa: B027
        """Refuse training labels that nothing can be learnt from."""

    def metric_groups(
        self, truth: np.ndarray, predicted: Predictions, fprs: Mapping[str, float]
    ) -> list[MetricGroup]:
        """The metrics that have intervals. `fprs` names the rates at which recall is wanted."""
        groups: list[MetricGroup] = [
            CountMetrics.mean(metric.name, metric.of_rows(truth, predicted.labels))
            for metric in self.own_metrics
            if metric.of_rows and predicted.labels is not None
        ]
        counts = self.word_counts(truth, predicted)
        return groups if counts is None else [*groups, CountMetrics.of_words(counts)]

    def word_counts(self, truth: np.ndarray, predicted: Predictions) -> np.ndarray | None:
        return predicted.word_counts

    def undefined(
        self,
        gold: GoldRows,
        predicted: Predictions,
        fprs: Mapping[str, float],
        left_out: np.ndarray,
    ) -> dict[str, str]:
        """The metrics that these rows cannot give, each with the reason."""
        return {}

    def details(
        self, truth: np.ndarray, predicted: Predictions, fprs: Mapping[str, float]
    ) -> dict[str, Any]:
        """Further fields of the `Result`, with the `metrics` that have no interval."""
        return {}

    @abstractmethod
    def baselines(self, corpus: Corpus, folds: Sequence[Fold]) -> dict[str, dict[str, float]]:
        """For each scored split, the headline metric of each trivial detector."""

    def stress_scores(
        self, texts: Sequence[str], truth: np.ndarray, predict: Callable[[Any], np.ndarray]
    ) -> dict[str, float]:
        """Further metrics of dev and test, for which the detector must score altered texts."""
        return {}

    def remarks(self, baselines: Mapping[str, Mapping[str, float]]) -> list[str]:
        return []

    def page_values(self, rows: Dataset, predicted: Predictions) -> dict[str, Any]:
        """What `template` shows of one split."""
        return {}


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

    def metric_groups(
        self, truth: np.ndarray, predicted: Predictions, fprs: Mapping[str, float]
    ) -> list[MetricGroup]:
        groups, size = super().metric_groups(truth, predicted, fprs), len(self.task.classes)
        if (labels := predicted.labels) is not None:
            formulas = {
                m.name: partial(_of_cells, m.of_confusion, size)
                for m in CLASS_METRICS
                if m.of_confusion
            }
            groups.append(
                CountMetrics(formulas, truth * size + labels, size**2, slice(None), truth)
            )
        if (scores := predicted.scores) is not None and self.task.is_binary:
            ranking = Ranking(truth != HUMAN, scores)
            groups.append(RankingMetrics(partial(ranking.scores, fprs), truth != HUMAN, [scores]))
        return groups

    def undefined(
        self,
        gold: GoldRows,
        predicted: Predictions,
        fprs: Mapping[str, float],
        left_out: np.ndarray,
    ) -> dict[str, str]:
        """Of two reasons for one metric, the later is given."""
        is_human, metrics, reasons = gold.labels == HUMAN, self.own_metrics, {}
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
        truth, probabilities = numbers(rows, "label"), predicted.probabilities
        bins = [] if probabilities is None else reliability(self.task, truth, probabilities)
        return {
            "roc": roc(truth, np.asarray(predicted.scores)),
            "reliability": bins,
            "mistakes": mistakes(self.task, rows, predicted),
        }


def _of_cells(formula: Callable[[np.ndarray], Any], classes: int, counts: np.ndarray) -> Any:
    return formula(counts.reshape(*counts.shape[:-1], classes, classes))


class BoundaryEvaluation(Evaluation):
    task_type = Boundary
    metrics: ClassVar = {metric.name: metric for metric in BOUNDARY_METRICS}
    headline = metrics["mae"]
    baseline_titles: ClassVar = {"median": "training median", "formatting": "formatting only"}
    template = "boundary_report.html"

    @property
    def shown_metrics(self) -> Mapping[str, str]:
        return {"mae_without_line_breaks": "without line breaks"}

    def word_counts(self, truth: np.ndarray, predicted: Predictions) -> np.ndarray | None:
        """A boundary is one span, up to the text's end."""
        if predicted.probabilities is None:
            return None
        lengths = np.array(list(map(len, predicted.probabilities)))
        marked, true = lengths - predicted.labels, (lengths - truth).clip(min=0)
        return np.column_stack([np.minimum(marked, true), marked, true])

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


_EVALUATIONS = {kind.task_type.kind: kind for kind in (ClassEvaluation, BoundaryEvaluation)}


def evaluation_of(task: Task) -> Evaluation:
    return _EVALUATIONS[task.kind](task)


def stored_task(kind: str, classes: Sequence[str]) -> Task:
    require(kind in _EVALUATIONS, f"The task {kind!r} is unknown. Upgrade tasklab.")
    return _EVALUATIONS[kind].task_type(tuple(classes))
