"""A small Transformer over per-token statistics, after LLMixtic (Sarvazyan et al., 2024)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Form, Tokens
from tasklab.data.rows import Dataset, numbers
from tasklab.data.splitting import hold_out
from tasklab.errors import require
from tasklab.models.batches import in_batches, token_budget
from tasklab.models.devices import device, send
from tasklab.training import keys
from tasklab.training.finetuning import FineTuning, padded, passes_over
from tasklab.training.small_network import SmallNetwork
from tasklab.training.trainer import fit_module
from tasklab.util.settings import setting, whole

_TRAINER_DEFAULTS = {"max_epochs": 10, "gradient_clip_val": 1.0}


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


@dataclass(frozen=True)
class _Examples:
    texts: list[np.ndarray]
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def totals(self, model: Network, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        logits = model([self.texts[row] for row in rows])
        labels = send(self.labels[rows], logits.device)
        loss = functional.cross_entropy(logits, labels, reduction="sum")
        return loss, (logits.argmax(dim=1) == labels).sum().float()


@dataclass
class Llmixtic(SmallNetwork):
    width: int = setting(128, "Of the Transformer layer.", whole())
    heads: int = setting(4, "Attention heads. They must divide `width`.", whole())
    feed_forward: int = setting(64, "The width of the feed-forward part.", whole())
    dropout: float = keys.DROPOUT(0.1)
    learning_rate: float = keys.LEARNING_RATE(1e-3)
    weight_decay: float = keys.WEIGHT_DECAY()
    batch_size: int = keys.BATCH_SIZE(32)
    validation_share: float = keys.VALIDATION_SHARE(0.1)
    patience: int = keys.PATIENCE(3)

    accepts: ClassVar[tuple[Form, ...]] = ("tokens",)
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require(self.width % self.heads == 0, "head.width must be a multiple of head.heads.")
        return super().prepare()

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        labels, units, seed = numbers(rows, "label"), numbers(rows, "unit"), current().seed
        parts = hold_out(labels, units, self.validation_share, seed, "head.validation_share")
        texts = list(map(_values, features))
        torch.manual_seed(seed)
        self._network = Network(texts[0].shape[1], int(labels.max()) + 1, self)
        train, validation = (
            _Examples([texts[row] for row in part], labels[part]) for part in parts
        )
        module = FineTuning(self, self._network, train, validation)
        fit_module(module, _TRAINER_DEFAULTS, patience=self.patience)

    @torch.no_grad()
    def predict_proba(self, features: Sequence[Tokens]) -> np.ndarray:
        network = self._network.to(device(), torch.float32).eval()
        texts = list(map(_values, features))
        found = in_batches(
            [len(text) for text in texts],
            token_budget(),
            lambda batch: network([texts[position] for position in batch]).cpu(),
        )
        logits = torch.stack(found)
        # Without a token there is no evidence, and a tie goes to human.
        logits[[not len(text.values) for text in features]] = 0
        return logits.double().softmax(dim=1).numpy()

    def _network_for(self, weights: dict[str, Tensor]) -> Network:
        return Network(len(weights["norm.bias"]), len(weights["output.bias"]), self)


def _values(tokens: Tokens) -> np.ndarray:
    """A text without a token gets one of zeros."""
    return tokens.values if len(tokens.values) else np.zeros((1, tokens.values.shape[1]), "f4")
