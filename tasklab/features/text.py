"""No features: the text itself, for heads that read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tasklab.contracts import Form


@dataclass
class Text:
    yields: ClassVar[Form] = "text"
    version: ClassVar[int] = 1

    def fit(self, rows: Any) -> None:
        """There is nothing to learn, and so nothing to save or load."""

    def transform(self, texts: Sequence[str]) -> list[str]:
        return list(texts)

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...
