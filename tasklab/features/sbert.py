"""Sentence-BERT embeddings (Reimers and Gurevych, 2019), computed once for each text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tasklab.cache import TextCache
from tasklab.contracts import Form
from tasklab.features import sbert_encoder
from tasklab.features.pretrained import Pretrained, Wanted
from tasklab.models.devices import device


@dataclass
class Sbert(Pretrained):
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    revision: str | None = None

    yields: ClassVar[Form] = "dense"
    node: ClassVar[str] = "sbert"
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        return self._identity()

    def fit(self, rows: Any) -> None:
        """The encoder stays as it is."""

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        cache = TextCache("sbert", self._snapshot.revision)
        return np.stack(cache.get(texts, lambda new: sbert_encoder.encode(self._encoder(), new)))

    def _wanted(self) -> Wanted:
        return {"sbert.model": (self.model, self.revision)}

    def _encoder(self) -> Any:
        snapshot = self._snapshot
        return sbert_encoder.load_encoder(snapshot.folder, snapshot.revision, str(device()))
