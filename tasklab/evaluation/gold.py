"""What scoring needs to know of labelled rows. It holds no text, so millions fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from tasklab.data.names import label_key
from tasklab.data.rows import SLICE, Dataset, column, numbers

_NO_ATTACK = {"none", "clean", "no attack"}


def is_attack(name: str | None) -> bool:
    return name is not None and label_key(name) not in _NO_ATTACK


@dataclass(frozen=True)
class GoldRows:
    labels: np.ndarray
    units: np.ndarray
    words: np.ndarray
    columns: dict[str, list[str | None]]
    """`source`, `generator`, and any others that scores are broken down by."""

    @classmethod
    def of(cls, rows: Dataset) -> "GoldRows":
        names = {"source": "source", "generator": "model"}
        names |= {n.removeprefix(SLICE): n for n in rows.column_names if n.startswith(SLICE)}
        shared: dict[str | None, str | None] = {}  # One string for each value.
        columns = {k: [shared.setdefault(v, v) for v in column(rows, n)] for k, n in names.items()}
        return cls(numbers(rows, "label"), numbers(rows, "unit"), numbers(rows, "words"), columns)

    @classmethod
    def joined(cls, parts: Sequence["GoldRows"], units: np.ndarray) -> "GoldRows":
        columns = {
            name: list(chain(*(p.columns.get(name) or [None] * len(p.labels) for p in parts)))
            for name in dict.fromkeys(name for part in parts for name in part.columns)
        }
        labels, words = (
            np.concatenate([getattr(p, n) for p in parts]) for n in ("labels", "words")
        )
        return cls(labels, units, words, columns)

    def is_attacked(self) -> np.ndarray:
        attacks = self.columns.get("attack") or [None] * len(self.labels)
        return np.array(list(map(is_attack, attacks)))

    def row(self, position: int) -> dict[str, Any]:
        """As a record's truth/ holds it."""
        known = {name: v for name, values in self.columns.items() if (v := values[position])}
        counted = {"label": self.labels, "unit": self.units, "words": self.words}
        return {name: int(values[position]) for name, values in counted.items()} | {
            name: value for name, value in known.items() if name not in ("id", "fold", *counted)
        }
