"""No features: the text itself, for heads that read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from tasklab.contracts import Form
from tasklab.features import BaseExtractor


@dataclass
class Text(BaseExtractor):
    yields: ClassVar[Form] = "text"
    version: ClassVar[int] = 1

    def transform(self, texts: Sequence[str]) -> list[str]:
        return list(texts)
