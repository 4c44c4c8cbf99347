"""The usual detector: it gives each text a class."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from tasklab.contracts import Head
from tasklab.data.rows import Dataset, column, numbers, with_column
from tasklab.data.task import Task
from tasklab.detectors import components
from tasklab.detectors.base import Spans
from tasklab.detectors.base_pipeline import BasePipeline
from tasklab.errors import require
from tasklab.text.normalise import normalised_positions
from tasklab.text.sentences import Span


class Pipeline(BasePipeline[Head]):
    kind = "pipeline"
    head_methods = ("accepts", "fit", "predict_proba", "save", "load")
    task_kind = Task.kind
    other_task_advice = (
        "labels whole texts, and this dataset asks where the machine starts. Use "
        "+experiment=boundary_tagger, boundary_lm or boundary."
    )

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        if self.normalise:
            rows = with_column(rows, "text", self._prepared(column(rows, "text")))
        features = self.features.fit_transform(rows)
        # A head sees only the classes that it can learn. The others get probability 0.
        seen, labels = np.unique(numbers(rows, "label"), return_inverse=True)
        self._seen: list[int] = seen.tolist()
        if hasattr(self.head, "orient"):
            self.head.orient(getattr(self.features.parts[0], "machine_is", None))
        self.head.fit(features, with_column(rows, "label", labels))

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        if spans is None:
            features, count = self.features.transform(self._prepared(texts)), len(texts)
        else:
            moved = [self._moved(text, wanted) for text, wanted in zip(texts, spans, strict=True)]
            features = self.features.transform_spans(self._prepared(texts), moved)
            count = sum(map(len, spans))
        found = np.asarray(self.head.predict_proba(features))
        require(
            found.shape == (count, len(self._seen))
            and (found >= 0).all()
            and np.allclose(found.sum(axis=1), 1, atol=1e-3),
            f"The head {components.name_of(self.head)} must return, for each text, "
            f"{len(self._seen)} probabilities that sum to 1, with no NaN.",
        )
        probabilities = self.task.blank(count)
        probabilities[:, self._seen] = found
        return probabilities

    def percentiles(self, probabilities: np.ndarray) -> np.ndarray | None:
        of_scores = getattr(self.head, "percentiles", lambda _: None)
        return of_scores(self.task.machine_scores(probabilities))

    def save(self, folder: Path, **details: Any) -> None:
        super().save(folder, classes_seen=self._seen)

    @classmethod
    def restore(cls, manifest: dict[str, Any], folder: Path, trust: components.Trust) -> Self:
        detector = super().restore(manifest, folder, trust)
        detector._seen = manifest["classes_seen"]
        return detector

    def _moved(self, text: str, spans: Sequence[Span]) -> Sequence[Span]:
        """Spans of a text, as spans of the prepared text."""
        if not self.normalise:
            return spans
        bounds = normalised_positions(text, [bound for span in spans for bound in span])
        return list(zip(bounds[::2], bounds[1::2], strict=True))
