"""A small convolutional tagger over per-token statistics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.training.batches import padded
from tasklab.training.heads import DROPOUT, LEARNING_RATE, WIDTH, Standardising
from tasklab.training.tagging import SmallTagger
from tasklab.util.settings import setting, whole

# Steadies a mean over few tokens.
_PRIOR_TOKENS = 5


class Network(Standardising):
    """A token is set against all that comes before it and all that comes after.

    What marks a boundary is the change between the two, more than any level, which varies with the
    domain.
    """

    def __init__(self, inputs: int, settings: LightTagger) -> None:
        super().__init__(inputs)
        width = settings.width
        self.embed = nn.Conv1d(inputs, width, 1)
        self.mix = nn.Conv1d(3 * width + 1, width, 1)
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=2**n, dilation=2**n) for n in range(settings.layers)
        )
        self.output = nn.Conv1d(width, 1, 1)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, texts: Sequence[np.ndarray]) -> Tensor:
        values, real = padded(texts, self.mean.device)
        mask = real[:, None].float()
        hidden = functional.gelu(self.embed(((values - self.mean) / self.scale).mT)) * mask
        seen, count = mask.cumsum(dim=2), mask.sum(dim=2, keepdim=True)
        hidden = (hidden - hidden.sum(dim=2, keepdim=True) / count) * mask
        # The values now sum to 0, so what follows a token sums to minus what has gone before.
        so_far = hidden.cumsum(dim=2)
        context = [so_far / (seen + _PRIOR_TOKENS), -so_far / (count - seen + _PRIOR_TOKENS)]
        states = self.mix(torch.cat([hidden, *context, 2 * seen / count - 1], dim=1)) * mask
        for layer in self.layers:
            states = (states + self.dropout(functional.gelu(layer(states)))) * mask
        logits: Tensor = self.output(states)[:, 0].float()
        return logits


@dataclass(kw_only=True)
class LightTagger(SmallTagger):
    width: int = WIDTH(32)
    layers: int = setting(6, "The number of dilated convolutions.", whole(1, 10))
    dropout: float = DROPOUT(0.1)
    learning_rate: float = LEARNING_RATE(3e-3)

    network_class = Network
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 30, "gradient_clip_val": 1.0}
    version: ClassVar[int] = 1
