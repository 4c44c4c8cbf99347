"""Sentence-BERT embeddings (Reimers and Gurevych, 2019), computed once for each text."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from tasklab.cache import TextCache, library_version
from tasklab.errors import UserError, first_line
from tasklab.features.pretrained import PREFIX, Pretrained
from tasklab.models.devices import arithmetic_of, device, in_batches, matrix_products, token_budget
from tasklab.models.hub import MODEL, REVISION, SBERT
from tasklab.models.onednn import use_fast_linear
from tasklab.models.pretrained import NO_KERNELS, PRECISION, PRECISIONS, cached_model, placed
from tasklab.util.console import quiet_transformers

# A CPU is fastest while a batch's activations fit its cache: 8 texts of 256 tokens.
_CPU_TOKENS = 2048
# Up to this many tokens, plain attention in bfloat16 is quicker on a CPU than torch's fused kernel.
_PLAIN_ATTENTION_TOKENS = 512


@dataclass
class Sbert(Pretrained):
    model: str = MODEL(SBERT)
    revision: str | None = REVISION()
    prefix: str = PREFIX()
    precision: str = PRECISION()

    node = "sbert"
    version = 1

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        identity = [self._snapshot.revision, str(self.prefix), arithmetic_of(self._precision)]
        identity.append(library_version("sentence-transformers"))
        return np.stack(TextCache("sbert", identity).get(texts, self._encode))

    def _encode(self, texts: list[str]) -> list[np.ndarray]:
        model = cached_model((Sbert, self._snapshot, self._precision), self._load)
        limit = int(min(model.max_seq_length or 512, 1e6))
        options = {"prompt": str(self.prefix) or None, "show_progress_bar": False}

        def encode(batch: list[int]) -> Any:
            return model.encode([texts[p] for p in batch], batch_size=len(batch), **options)

        # A quarter of the characters is a guess at the tokens, which only sizes the batches.
        lengths = [min(limit, len(text) // 4 + 8) for text in texts]
        with matrix_products(self._precision):
            return in_batches(lengths, token_budget(_CPU_TOKENS), encode)

    def _load(self) -> Any:
        # With WANDB_MODE=offline, this import prints a line where `predict` writes its rows.
        with redirect_stdout(io.StringIO()):
            from sentence_transformers import SentenceTransformer
        from transformers import PreTrainedModel

        quiet_transformers()
        folder = self._snapshot.folder
        try:
            model = SentenceTransformer(
                str(folder), device="cpu", local_files_only=True, model_kwargs=dict(NO_KERNELS)
            )
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise UserError(
                f"sbert.model: sentence-transformers cannot load {folder} ({first_line(error)})."
            ) from error
        use_fast_linear(model.to(PRECISIONS[self._precision]))
        is_short = (model.max_seq_length or np.inf) <= _PLAIN_ATTENTION_TOKENS
        if is_short and self._precision == "bfloat16" and device().type == "cpu":
            for layer in model.modules():
                if isinstance(layer, PreTrainedModel):
                    layer.set_attn_implementation("eager")
        return placed(model, "sbert.model")
