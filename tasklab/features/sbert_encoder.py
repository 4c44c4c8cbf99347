"""Running a Sentence-BERT checkpoint."""

import io
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.errors import UserError, first_line
from tasklab.models.devices import device, use_fast_linear
from tasklab.util.console import quiet_transformers

# A CPU is fastest while a batch's activations fit its cache; a GPU wants to be filled.
_CPU_BATCH, _GPU_BATCH = 8, 128


@lru_cache(maxsize=2)
def load_encoder(folder: Path, revision: str, device_name: str) -> Any:
    """`revision` keeps apart what one folder has held at different times."""
    import torch

    # With WANDB_MODE=offline, this import prints a line where `predict` writes its rows.
    with redirect_stdout(io.StringIO()):
        from sentence_transformers import SentenceTransformer

    quiet_transformers()
    try:
        # Building a model draws random numbers, and a warm cache builds none.
        with torch.random.fork_rng(devices=[]):
            model = SentenceTransformer(str(folder), device=device_name, local_files_only=True)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise UserError(
            f"sbert.model: {folder} is not a checkpoint that sentence-transformers can load "
            f"({first_line(error)})."
        ) from error
    use_fast_linear(model.float())
    return model


def encode(model: Any, texts: list[str]) -> np.ndarray:
    batch_size = _CPU_BATCH if device().type == "cpu" else _GPU_BATCH
    return np.asarray(model.encode(texts, batch_size=batch_size, show_progress_bar=False))
