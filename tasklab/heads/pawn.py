"""PAWN (Miralles-González et al., 2025): token statistics, weighted by what the text says there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.errors import require
from tasklab.training.batches import padded
from tasklab.training.heads import DROPOUT, WIDTH, TokenClassifier

_STATISTICS = 5
"""The first columns of `features=token_states`. The rest are a hidden state."""
_POSITION_SCALE = 512


class Network(nn.Module):
    def __init__(self, states: int, classes: int, settings: Pawn) -> None:
        super().__init__()

        def mlp(inputs: int, outputs: int) -> nn.Sequential:
            hidden = nn.Linear(inputs, settings.width), nn.GELU(), nn.Dropout(settings.dropout)
            return nn.Sequential(*hidden, nn.Linear(settings.width, outputs))

        self.features = mlp(_STATISTICS, settings.width)
        self.gates = mlp(2 * states + 1, settings.width)
        self.output = mlp(settings.width, classes)

    def forward(self, texts: Sequence[np.ndarray]) -> Tensor:
        values, mask = padded(texts, next(self.parameters()).device)
        statistics, after = values.float().tensor_split([_STATISTICS], dim=2)
        after = functional.layer_norm(after, after.shape[2:])
        before = functional.pad(after, (0, 0, 1, -1))
        positions = mask.cumsum(dim=1)[..., None] / _POSITION_SCALE
        gates = self.gates(torch.cat([before, after, positions], dim=2))
        weights = gates.masked_fill(~mask[..., None], -torch.inf).softmax(dim=1)
        logits: Tensor = self.output((weights * self.features(statistics)).sum(dim=1))
        return logits.float()


@dataclass
class Pawn(TokenClassifier):
    width: int = WIDTH(256)
    dropout: float = DROPOUT(0.1)

    version: ClassVar[int] = 1

    def _untrained(self, inputs: int, classes: int) -> Network:
        require(inputs > _STATISTICS + 1, "head=pawn needs features=token_states.")
        return Network(inputs - _STATISTICS, classes, self)

    def _network_for(self, weights: dict[str, Tensor]) -> Network:
        return Network(weights["gates.0.weight"].shape[1] // 2, len(weights["output.3.bias"]), self)
