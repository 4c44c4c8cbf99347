"""Sentence-BERT embeddings (Reimers and Gurevych, 2019), computed once for each text."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tasklab.cache import TextCache
from tasklab.errors import UserError, first_line
from tasklab.features.pretrained import Pretrained
from tasklab.models.devices import device
from tasklab.models.hub import MODEL, REVISION
from tasklab.models.onednn import use_fast_linear
from tasklab.models.store import stored
from tasklab.util.console import quiet_transformers

# A CPU is fastest while a batch's activations fit its cache; a GPU wants to be filled.
_CPU_BATCH, _GPU_BATCH = 8, 128


@dataclass
class Sbert(Pretrained):
    model: str = MODEL("sentence-transformers/all-MiniLM-L6-v2")
    revision: str | None = REVISION()

    node: ClassVar[str] = "sbert"
    version: ClassVar[int] = 1

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack(TextCache("sbert", self._snapshot.revision).get(texts, self._encode))

    def _encode(self, texts: list[str]) -> np.ndarray:
        batch_size = _CPU_BATCH if device().type == "cpu" else _GPU_BATCH
        model = stored((Sbert, self._snapshot), self._load)
        return np.asarray(model.encode(texts, batch_size=batch_size, show_progress_bar=False))

    def _load(self) -> Any:
        # With WANDB_MODE=offline, this import prints a line where `predict` writes its rows.
        with redirect_stdout(io.StringIO()):
            from sentence_transformers import SentenceTransformer

        quiet_transformers()
        folder = self._snapshot.folder
        try:
            model = SentenceTransformer(str(folder), device=str(device()), local_files_only=True)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise UserError(
                f"sbert.model: sentence-transformers cannot load {folder} ({first_line(error)})."
            ) from error
        use_fast_linear(model.float())
        return model
