"""What is predicted: a class for each text, with human first. Other kinds derive from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

HUMAN = 0


@dataclass(frozen=True)
class Task:
    """Its probabilities have a row for each text and a column for each class."""

    classes: tuple[str, ...]
    """A label is a position in this tuple."""

    kind: ClassVar[str] = "classes"
    """Its module in evaluation/tasks/. Records hold this name."""
    probed_by_span: ClassVar[bool] = False

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def require_classes(self, message: str) -> None:
        """For what works only where a whole text has one class."""

    def highest_label(self, text: str) -> int:
        return len(self.classes) - 1

    def describe_labels(self) -> str:
        return ", ".join(f"{number} is {name}" for number, name in enumerate(self.classes))

    def class_counts(self, labels: np.ndarray) -> dict[str, int] | None:
        counts = np.bincount(labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def by_humans(self, labels: np.ndarray) -> np.ndarray:
        """Which rows show how people write."""
        return np.asarray(labels == HUMAN)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """What folds and samples keep in proportion."""
        return labels

    def blank(self, count: int) -> np.ndarray:
        return np.zeros((count, len(self.classes)))

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        return np.asarray(probabilities.argmax(axis=1))

    def machine_scores(self, probabilities: np.ndarray) -> np.ndarray:
        # Not 1 - P(human), which rounds every confidently human text to the same 0.
        return np.asarray(probabilities[:, HUMAN + 1 :].sum(axis=1).clip(max=1))

    def prediction_rows(
        self, ids: Sequence[int | str], probabilities: np.ndarray
    ) -> list[dict[str, Any]]:
        labels = self.decode(probabilities).tolist()
        scores = self.machine_scores(probabilities).tolist()
        return [
            {
                "id": row_id,
                "label": label,
                "label_name": self.classes[label],
                "score": score,
                "probabilities": dict(zip(self.classes, row, strict=True)),
            }
            for row_id, label, score, row in zip(
                ids, labels, scores, probabilities.tolist(), strict=True
            )
        ]

    def abstention_row(self, row_id: int | str, text: str, reason: str) -> dict[str, Any]:
        """For a text that is not judged. Its label is the one that accuses no one."""
        unknown = dict.fromkeys(("label_name", "score", "probabilities"))
        return {"id": row_id, "label": HUMAN, **unknown, "abstained": reason}

    def flat_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A prediction as a table holds it: every row has the same columns."""
        flat = {key: row.get(key) for key in ("id", "label", "label_name", "score", "abstained")}
        flat |= {"percentile": row["percentile"]} if "percentile" in row else {}
        probabilities = row["probabilities"] or {}
        return flat | {f"probability_{name}": probabilities.get(name) for name in self.classes}

    def probabilities_in(self, rows: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """What `prediction_rows` was given."""
        return np.array([[row["probabilities"][name] for name in self.classes] for row in rows])


BINARY = Task(("human", "machine"))
