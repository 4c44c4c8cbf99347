"""No features: the text itself, for heads that read it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tasklab.features import BaseExtractor


@dataclass
class Text(BaseExtractor):
    yields = "text"
    version = 1

    def transform(self, texts: Sequence[str]) -> list[str]:
        return list(texts)
