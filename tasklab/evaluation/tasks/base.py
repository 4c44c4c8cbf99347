"""What a kind of task must say about itself. Nothing else asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset
from tasklab.data.task import Task
from tasklab.evaluation.folds import Fold
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.intervals import Statistic, WeightedMetrics
from tasklab.evaluation.metrics import TARGET_FPRS, Metric
from tasklab.util.settings import choice

__all__ = ["Evaluation", "Metric"]


@dataclass(frozen=True)
class Evaluation(ABC):
    task: Task

    task_type: ClassVar[type[Task]]
    headline: ClassVar[Metric]
    """The metric that is shown first."""
    metrics: ClassVar[Mapping[str, Metric]]
    """All that a record may hold."""
    baseline_titles: ClassVar[Mapping[str, str]]
    template: ClassVar[str] = "report.html"
    """Of a run's page, in reports/templates/."""

    @property
    def shown_metrics(self) -> Mapping[str, str]:
        """Those that stand beside the headline, with their titles."""
        return {}

    def metric(self, name: str, key: str) -> Metric:
        """`key` is the setting that named it."""
        choice(*self.metrics).check(key, name)
        return self.metrics[name]

    def check_training(self, labels: np.ndarray) -> None:  # noqa: B027
        """Refuse training labels that nothing can be learnt from."""

    @abstractmethod
    def statistics(
        self, truth: np.ndarray, predicted: Predictions, fprs: Mapping[str, float]
    ) -> list[Statistic]:
        """The metrics that have intervals. `fprs` names the rates at which recall is wanted."""

    def weighted(self, truth: np.ndarray, predicted: Predictions) -> WeightedMetrics:
        """The same as one function, for paired tests."""
        statistics = self.statistics(truth, predicted, TARGET_FPRS)
        return lambda weights: {k: v for one in statistics for k, v in one(weights).items()}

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
    def row_objectives(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Each row's part in the objective, with higher being better, for paired tests."""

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
