"""What a kind of task must say about itself. Nothing else asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tasklab.data.corpus import Corpus
from tasklab.data.rows import Dataset, RowFile
from tasklab.data.task import Task
from tasklab.evaluation.folds import Fold
from tasklab.util.settings import choice


@dataclass(frozen=True)
class Metric:
    title: str
    sign: int = 1
    """1 if higher is better, and -1 if lower is."""
    scale: int = 100

    def show(self, value: float) -> str:
        return f"{self.scale * value:.1f}"


@dataclass(frozen=True)
class Headline:
    """The metric that is shown first, and the one that chooses between runs."""

    name: str
    title: str
    unit: str
    scale: int
    sign: int
    """1 if higher is better, and -1 if lower is."""
    highest: float
    objective: str
    objective_title: str

    def show(self, value: float) -> str:
        return f"{self.scale * value:.1f}"


@dataclass
class Scores:
    values: dict[str, float]
    undefined: dict[str, str] = field(default_factory=dict)
    """The metrics that these rows cannot give, each with the reason."""
    thresholds: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluation(ABC):
    task: Task

    task_type: ClassVar[type[Task]]
    headline: ClassVar[Headline]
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

    @abstractmethod
    def read_labels(self, file: RowFile) -> None:
        """Check a file's labels, and encode them."""

    def check_training(self, labels: np.ndarray) -> None:  # noqa: B027
        """Refuse training labels that nothing can be learnt from."""

    @abstractmethod
    def score(self, truth: np.ndarray, probabilities: np.ndarray) -> Scores: ...

    @abstractmethod
    def weighted(
        self, truth: np.ndarray, probabilities: np.ndarray
    ) -> Callable[[np.ndarray], Mapping[str, float]]:
        """The metrics that have intervals, given how many times each row counts."""

    @abstractmethod
    def intervals(
        self, truth: np.ndarray, probabilities: np.ndarray, units: np.ndarray
    ) -> dict[str, list[float]]: ...

    @abstractmethod
    def row_objectives(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Each row's part in the objective, with higher being better, for paired tests."""

    @abstractmethod
    def baselines(self, corpus: Corpus, folds: Sequence[Fold]) -> dict[str, dict[str, float]]:
        """For each scored split, the headline metric of each trivial detector."""

    def confusion(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray | None:
        return None

    def stress_scores(
        self, rows: Dataset, predict: Callable[[Any], np.ndarray]
    ) -> dict[str, float]:
        """Further metrics of dev and test, for which the detector must score altered texts."""
        return {}

    def remarks(self, baselines: Mapping[str, Mapping[str, float]]) -> list[str]:
        return []

    def page_values(self, rows: Dataset, probabilities: np.ndarray) -> dict[str, Any]:
        """What `template` shows of one split."""
        return {}
