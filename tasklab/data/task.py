"""What is predicted: a class for each text, with human first, or where the machine starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from tasklab.errors import UserError
from tasklab.text.normalise import normalise

HUMAN = 0


@dataclass(frozen=True)
class Task:
    """Its probabilities have a row for each text and a column for each class."""

    classes: tuple[str, ...]
    """A label is a position in this tuple."""

    kind: ClassVar[str] = "classes"
    """Records hold this name."""
    probed_by_span: ClassVar[bool] = False
    has_probabilities: ClassVar[bool] = True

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
        flat |= {key: row[key] for key in ("percentile", "machine_share") if key in row}
        if "probabilities" not in row:
            return flat
        probabilities = row["probabilities"] or {}
        return flat | {f"probability_{name}": probabilities.get(name) for name in self.classes}

    def probabilities_in(self, rows: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """What `prediction_rows` was given."""
        if rows and "probabilities" not in rows[0]:
            return np.array([[1 - row["score"], row["score"]] for row in rows])
        return np.array([[row["probabilities"][name] for name in self.classes] for row in rows])


BINARY = Task(("human", "machine"))


@dataclass(frozen=True)
class OwnScale(Task):
    """In place of probabilities: a score of any size, and a label or NaN."""

    has_probabilities: ClassVar[bool] = False

    def decode(self, probabilities: np.ndarray) -> Any:
        labels = probabilities[:, 1]
        return None if np.isnan(labels).any() else labels.astype(int)

    def machine_scores(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[:, 0]

    def prediction_rows(
        self, ids: Sequence[int | str], probabilities: np.ndarray
    ) -> list[dict[str, Any]]:
        rows = []
        for row_id, (score, label) in zip(ids, probabilities.tolist(), strict=True):
            label, name = (
                (None, None) if np.isnan(label) else (int(label), self.classes[int(label)])
            )
            rows.append({"id": row_id, "label": label, "label_name": name, "score": score})
        return rows

    def abstention_row(self, row_id: int | str, text: str, reason: str) -> dict[str, Any]:
        row = super().abstention_row(row_id, text, reason)
        return {key: value for key, value in row.items() if key != "probabilities"}

    def probabilities_in(self, rows: Sequence[Mapping[str, Any]]) -> np.ndarray:
        return np.array([[row["score"], row["label"]] for row in rows], float)


OWN_SCALE = OwnScale(BINARY.classes)


# One text is often cut at several points, and then continued anew from each.
_OPENING_WORDS = 8


@dataclass(frozen=True)
class Boundary(Task):
    """A label is the first machine word's index in `text.split(" ")`.

    Its probabilities hold, for each text, an array: for each word, the chance that the machine
    has started by then.
    """

    kind: ClassVar[str] = "boundary"
    # A boundary is decoded with a prior, which could hide a change. Spans are scored without it.
    probed_by_span: ClassVar[bool] = True

    @property
    def is_binary(self) -> bool:
        return False

    def require_classes(self, message: str) -> None:
        raise UserError(message)

    def highest_label(self, text: str) -> int:
        return text.count(" ") + 1

    def describe_labels(self) -> str:
        return "each is the position of the first machine word"

    def class_counts(self, labels: np.ndarray) -> None:
        return None

    def by_humans(self, labels: np.ndarray) -> np.ndarray:
        return np.ones(len(labels), dtype=bool)  # Every text begins with a person's words.

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros_like(labels)

    def blank(self, count: int) -> np.ndarray:
        return np.empty(count, dtype=object)

    def of_words(self, chances: Sequence[np.ndarray]) -> np.ndarray:
        probabilities = self.blank(len(chances))
        for position, words in enumerate(chances):
            probabilities[position] = words
        return probabilities

    def decode(self, probabilities: np.ndarray) -> np.ndarray:
        """The median of where the machine starts, which has the least expected error in words."""
        return np.array([words.searchsorted(0.5) for words in probabilities], np.int64)

    def machine_scores(self, probabilities: np.ndarray) -> np.ndarray:
        return np.array([words.mean() for words in probabilities])

    def prediction_rows(
        self, ids: Sequence[int | str], probabilities: np.ndarray
    ) -> list[dict[str, Any]]:
        columns = ids, self.decode(probabilities).tolist(), probabilities
        return [
            {
                "id": row_id,
                "label": label,
                "score": float(words.mean()),
                "word_scores": words.tolist(),
            }
            for row_id, label, words in zip(*columns, strict=True)
        ]

    def abstention_row(self, row_id: int | str, text: str, reason: str) -> dict[str, Any]:
        # Here 0 would say that a machine wrote everything.
        label = self.highest_label(text)
        return {
            "id": row_id,
            "label": label,
            "score": None,
            "word_scores": None,
            "abstained": reason,
        }

    def flat_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        flat = {key: row.get(key) for key in ("id", "label", "score", "abstained")}
        return flat | {key: row[key] for key in row.keys() & {"has_machine_part"}}

    def probabilities_in(self, rows: Sequence[Mapping[str, Any]]) -> np.ndarray:
        return self.of_words([np.array(row["word_scores"]) for row in rows])


BOUNDARY = Boundary(("human", "machine"))


def word_ends(text: str) -> list[int]:
    """Only a space parts words. Two in a row have an empty word between them."""
    return [end - 1 for end in accumulate(len(word) + 1 for word in text.split(" "))]


def opening_group(text: str) -> str:
    """The group of a row that has none of its own."""
    return " ".join(normalise(text).casefold().split(maxsplit=_OPENING_WORDS)[:_OPENING_WORDS])


def without_line_breaks(text: str) -> tuple[str, list[int]]:
    """The text with single spaces only, and for each of its words the index that it had."""
    words = [(part, at) for at, word in enumerate(text.split(" ")) for part in word.split()]
    return " ".join(part for part, _ in words), [at for _, at in words] or [0]
