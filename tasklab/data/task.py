"""What is predicted: a class for each text, with human first, or where in it the machine starts."""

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

    is_boundary: ClassVar[bool] = False

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2 and not self.is_boundary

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
        probabilities = row["probabilities"] or {}
        return flat | {f"probability_{name}": probabilities.get(name) for name in self.classes}

    def probabilities_in(self, rows: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """What `prediction_rows` was given."""
        return np.array([[row["probabilities"][name] for name in self.classes] for row in rows])

    def saved(self) -> dict[str, Any]:
        kind = "boundary" if self.is_boundary else "classes"
        return {"task": kind, "classes": list(self.classes)}


@dataclass(frozen=True)
class Boundary(Task):
    """A label is the first machine word's index in `text.split(" ")`.

    Its probabilities hold, for each text, an array: for each word, the chance that the machine
    has started by then.
    """

    is_boundary: ClassVar[bool] = True

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros_like(labels)

    def blank(self, count: int) -> np.ndarray:
        return np.empty(count, dtype=object)

    def of_words(self, chances: Sequence[np.ndarray]) -> np.ndarray:
        probabilities = self.blank(len(chances))
        for position, own in enumerate(chances):
            probabilities[position] = own
        return probabilities

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        """The median of where the machine starts, which has the least expected error in words."""
        return np.array([own.searchsorted(0.5) for own in probabilities], np.int64)

    def machine_scores(self, probabilities: np.ndarray) -> np.ndarray:
        return np.array([own.mean() for own in probabilities])

    def prediction_rows(
        self, ids: Sequence[int | str], probabilities: np.ndarray
    ) -> list[dict[str, Any]]:
        columns = ids, self.decode(probabilities).tolist(), probabilities
        return [
            {"id": row_id, "label": label, "score": float(own.mean()), "word_scores": own.tolist()}
            for row_id, label, own in zip(*columns, strict=True)
        ]

    def abstention_row(self, row_id: int | str, text: str, reason: str) -> dict[str, Any]:
        # Here 0 would say that a machine wrote everything.
        label = text.count(" ") + 1
        return {
            "id": row_id,
            "label": label,
            "score": None,
            "word_scores": None,
            "abstained": reason,
        }

    def flat_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {key: row.get(key) for key in ("id", "label", "score", "abstained")}

    def probabilities_in(self, rows: Sequence[Mapping[str, Any]]) -> np.ndarray:
        return self.of_words([np.array(row["word_scores"]) for row in rows])


BINARY = Task(("human", "machine"))
BOUNDARY = Boundary(("human", "machine"))


def saved_task(saved: Mapping[str, Any]) -> Task:
    return BOUNDARY if saved["task"] == "boundary" else Task(tuple(saved["classes"]))
