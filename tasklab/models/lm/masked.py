"""A masked language model in place of a causal one: each token is hidden once, and predicted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tasklab.models.devices import send
from tasklab.models.hub import Snapshot
from tasklab.models.lm import engine
from tasklab.models.pretrained import special_tokens, tokenizer_of
from tasklab.models.store import load_model

# Each pass hides every fourth token.
_PASSES = 4
# Logits that are reduced at once. On a CPU they then stay in its cache.
_CPU_LOGITS, _GPU_LOGITS = 200_000, 128_000_000


def is_masked(config: Any) -> bool:
    return any(name.endswith("ForMaskedLM") for name in config.architectures or ())


class MaskedModel:
    def __init__(self, model: Snapshot, precision: str, key: str, device: torch.device) -> None:
        from transformers import AutoModelForMaskedLM

        self._network = load_model(AutoModelForMaskedLM, model, key, precision, device)
        tokenizer = tokenizer_of(model, key)
        self._mask, self._closing = tokenizer.mask_token_id, special_tokens(tokenizer)[1]
        self._device = device

    @torch.inference_mode()
    def score_windows(self, windows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each window, the engine's `COLUMNS` for every token but the opening one."""
        return [self._score(window) for window in windows]

    def _score(self, window: np.ndarray) -> np.ndarray:
        tokens = send([*window.tolist(), *self._closing], self._device)
        places = torch.arange(1, len(window), device=self._device)
        copies = tokens.repeat(_PASSES, 1)
        copies[places % _PASSES, places] = self._mask

        def hidden_only(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            return inputs[0][places % _PASSES, places]

        # The output layer costs more than the rest, so it sees only the hidden tokens.
        with self._network.get_output_embeddings().register_forward_pre_hook(
            hidden_only, prepend=True
        ):
            logits = self._network(input_ids=copies).logits.float()
        size = _CPU_LOGITS if self._device.type == "cpu" else _GPU_LOGITS
        rows, written = max(1, size // logits.shape[1]), tokens[places, None].expand(-1, 2)
        parts = map(engine.reduce_logits, written.split(rows), logits.split(rows))
        return torch.cat(list(parts)).cpu().numpy()
