"""What each section of a comparison is given, and what it gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tasklab.data.rows import Row
from tasklab.tools.compare.sides import Sides

Table = tuple[list[str], list[list[Any]]]
"""Headers and rows, as the page shows them."""


class Absent(Exception):
    """This corpus cannot give a section. The message says why, and the others go on."""


@dataclass(frozen=True)
class Study:
    corpus: list[Row]
    sides: Sides
    seed: int = 0
    roget: Path | None = None
    glove: str | None = None
    sbert: str = "sentence-transformers/all-MiniLM-L6-v2"
    bert: str = "google-bert/bert-base-uncased"
    sbert_pairs: int = 2000
    bert_pairs: int = 150
    weights: tuple[float, ...] = (0.5, 0.25, 0.25)

    def require_pairs(self) -> None:
        if len(self.sides.pairs) < 2:
            raise Absent("It needs pairs: rows of both sides that have the same `group`.")


@dataclass(frozen=True)
class Section:
    findings: list[str]
    """In plain words."""
    figures: dict[str, Any]
    """For compare.json."""
    tables: dict[str, Table] = field(default_factory=dict)
    drawing: Any = None
    """What the page needs besides."""
