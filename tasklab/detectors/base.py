"""What every detector offers. Evaluation and the verbs know nothing else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tasklab.data.reader import check_text
from tasklab.data.task import Task
from tasklab.errors import require
from tasklab.support.files import write_json
from tasklab.support.sentences import Span

if TYPE_CHECKING:
    from datasets import Dataset

FORMAT = 1
MANIFEST = "detector.json"

Spans = Sequence[Sequence[Span]]
"""For each text, some spans of it."""


class Detector(ABC):
    task: Task
    """Known once it is fitted or loaded."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Fetch what the parts need, and say what they really are."""

    @abstractmethod
    def parts(self) -> list[object]:
        """Every extractor and head in it."""

    @abstractmethod
    def check(self, task: Task) -> None:
        """Refuse, before any work, a task that it cannot learn."""

    @abstractmethod
    def fresh(self) -> Self:
        """An unfitted copy."""

    @abstractmethod
    def fit(self, rows: Dataset, task: Task) -> None: ...

    @abstractmethod
    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        """A row for each text or, with `spans`, for each span. The texts are known to be valid."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def report(self) -> dict[str, Any]:
        """What the record should say of the fit."""
        return {}

    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text and a column for each of `task.classes`."""
        texts = _checked(texts)
        return self.probabilities(texts) if texts else self.task.blank(0)

    def predict(
        self, texts: Sequence[str], ids: Sequence[int | str] | None = None
    ) -> list[dict[str, Any]]:
        """Rows as in a run's predictions. Without `ids`, a row's id is its position."""
        probabilities = self.predict_proba(texts)
        ids = range(len(probabilities)) if ids is None else ids
        return self.task.prediction_rows(ids, probabilities)

    def score_spans(self, texts: Sequence[str], spans: Spans) -> list[np.ndarray]:
        """For each text, the probability that a machine wrote each of its spans."""
        texts = _checked(texts)
        require(len(spans) == len(texts), "Pass one list of spans for each text.")
        for text, own in zip(texts, spans, strict=True):
            require(all(0 <= a <= b <= len(text) for a, b in own), "A span lies outside its text.")
        used = [position for position, own in enumerate(spans) if len(own)]
        scores = np.empty(0)
        if used:
            found = self.probabilities([texts[p] for p in used], [spans[p] for p in used])
            scores = self.task.machine_scores(found)
        return np.split(scores, np.cumsum([len(own) for own in spans], dtype=int))[:-1]

    def _write_manifest(self, folder: Path, kind: str, **details: Any) -> None:
        write_json(
            folder / MANIFEST, {"format": FORMAT, "kind": kind, **self.task.saved(), **details}
        )


@dataclass
class Wrapper(Detector):
    """A detector that changes how another is fitted or read."""

    detector: Detector

    def parts(self) -> list[object]:
        return self.detector.parts()

    def fresh(self) -> Self:
        return replace(self, detector=self.detector.fresh())


def _checked(texts: Sequence[str]) -> list[str]:
    require(not isinstance(texts, str), "Pass a list of texts, not one string.")
    texts = list(texts)
    for position, text in enumerate(texts):
        require(isinstance(text, str), f"Text {position} is not a string.")
        check_text(text, f"Text {position}")
    return texts
