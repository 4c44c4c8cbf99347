"""A small Transformer over per-token statistics, after LLMixtic (Sarvazyan et al., 2024)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from tasklab.errors import require
from tasklab.models.devices import send
from tasklab.training.batches import padded, passes_over
from tasklab.training.heads import DROPOUT, WIDTH, TokenClassifier
from tasklab.util.settings import setting, whole


class Network(nn.Module):
    def __init__(self, inputs: int, classes: int, settings: Llmixtic) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(inputs)
        self.project = nn.Linear(inputs, settings.width)
        self.layer = nn.TransformerEncoderLayer(
            settings.width,
            settings.heads,
            settings.feed_forward,
            settings.dropout,
            batch_first=True,
        )
        # Dropping attention weights would rule out the fused kernel, and triple a CPU's time.
        self.layer.self_attn.dropout = 0.0
        self.output = nn.Linear(settings.width, classes)

    def forward(self, texts: Sequence[np.ndarray]) -> Tensor:
        on = self.output.weight.device
        passes, pooled = passes_over(texts, on), []
        for positions in passes:
            values, mask = padded([texts[position] for position in positions], on)
            states = self.layer(self.project(self.norm(values)), src_key_padding_mask=~mask)
            total = states.masked_fill(~mask[..., None], 0).sum(dim=1)
            pooled.append(total / mask.sum(dim=1, keepdim=True))
        logits: Tensor = self.output(torch.cat(pooled))
        return logits[send(np.concatenate(passes).argsort(), on)].float()


@dataclass
class Llmixtic(TokenClassifier):
    width: int = WIDTH(128)
    heads: int = setting(4, "The number of attention heads.", whole())
    feed_forward: int = setting(64, "The width of the feed-forward part.", whole())
    dropout: float = DROPOUT(0.1)

    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require(self.width % self.heads == 0, "head.width must be a multiple of head.heads.")
        return super().prepare()

    def _untrained(self, inputs: int, classes: int) -> Network:
        return Network(inputs, classes, self)

    def _network_for(self, weights: dict[str, Tensor]) -> Network:
        return Network(len(weights["norm.bias"]), len(weights["output.bias"]), self)
