"""What is predicted: the classes, with human first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

HUMAN = 0


@dataclass(frozen=True)
class Task:
    classes: tuple[str, ...]
    """A label is a position in this tuple."""

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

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


BINARY = Task(("human", "machine"))
