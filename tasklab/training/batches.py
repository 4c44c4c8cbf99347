"""From examples to a model's inputs. Predicting needs only this, and not Lightning."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from tasklab.models.devices import send, token_batches, token_budget

_PLAIN_ENCODERS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")


class Examples(Protocol):
    def __len__(self) -> int: ...

    def totals(self, model: Any, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """The loss summed over `rows`, and how many of them are right."""


def passes_over(tokens: Sequence[Sized], device: torch.device) -> list[list[int]]:
    """Positions grouped by length, so that little of each forward pass is padding."""
    return token_batches([len(text) for text in tokens], token_budget(on=device))


def padded(
    sequences: Sequence[np.ndarray], device: torch.device, padding: float = 0
) -> tuple[Tensor, Tensor]:
    """One tensor, and a mask that is true where it is no padding."""
    lengths, joined = np.array([len(row) for row in sequences]), np.concatenate(sequences)
    mask = np.arange(lengths.max()) < lengths[:, None]
    values = np.full((*mask.shape, *joined.shape[1:]), padding, joined.dtype)
    values[mask] = joined
    return send(values, device), send(mask, device)


def attention_mask(model: Any, mask: Tensor, lengths: Iterable[int]) -> Tensor | None:
    """Given a plain mask, transformers waits for the GPU to say whether there is any padding."""
    config = model.config
    if config.model_type not in _PLAIN_ENCODERS or config._attn_implementation != "sdpa":
        return mask.long()
    return None if len(set(lengths)) == 1 else mask[:, None, None, :]
