"""Sentence-BERT embeddings (Reimers and Gurevych, 2019), computed once for each text."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tasklab.cache import TextCache
from tasklab.contracts import Form
from tasklab.features import sbert_encoder
from tasklab.support.code import module_digest
from tasklab.support.compute import device
from tasklab.support.files import read_json, write_json
from tasklab.support.hub import Snapshot, fetch_model


@dataclass
class Sbert:
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    revision: str | None = None

    yields: ClassVar[Form] = "dense"

    def prepare(self) -> dict[str, Any]:
        return self._fetch().identity()

    def fit(self, rows: Any) -> None:
        self._snapshot = self._fetch()

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        libraries = [version(name) for name in ("sentence-transformers", "transformers")]
        cache = TextCache(
            "sbert", [self._snapshot.revision, module_digest(sbert_encoder.__name__), libraries]
        )
        return np.stack(cache.get(texts, lambda new: sbert_encoder.encode(self._encoder(), new)))

    def save(self, folder: Path) -> None:
        if self._snapshot.is_local:
            # Another machine cannot fetch a local folder, so it travels with the detector.
            self._encoder().save(str(folder / "model"), create_model_card=False)
        else:
            write_json(folder / "hub.json", {"revision": self._snapshot.revision})

    def load(self, folder: Path) -> None:
        if (folder / "model").is_dir():
            self._snapshot = fetch_model(str(folder / "model"), None, "sbert.model")
        else:
            revision = read_json(folder / "hub.json")["revision"]
            self._snapshot = fetch_model(self.model, revision, "sbert.model")

    def _fetch(self) -> Snapshot:
        return fetch_model(self.model, self.revision, "sbert.model")

    def _encoder(self) -> Any:
        snapshot = self._snapshot
        return sbert_encoder.load_encoder(snapshot.folder, snapshot.revision, str(device()))
