"""A small Transformer over per-token statistics, after LLMixtic (Sarvazyan et al., 2024)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Form, Tokens
from tasklab.data.rows import numbers
from tasklab.data.splitting import hold_out
from tasklab.errors import require, require_number, require_whole
from tasklab.models.devices import device
from tasklab.training.finetuning import FineTuning, check_training, padded, passes_over
from tasklab.training.trainer import fit_module

if TYPE_CHECKING:
    from datasets import Dataset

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
        return logits[np.concatenate(passes).argsort()].float()


@dataclass(frozen=True)
class _Examples:
    texts: list[np.ndarray]
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def totals(self, model: Network, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        logits = model([self.texts[row] for row in rows])
        labels = torch.tensor(self.labels[rows], device=logits.device)
        loss = functional.cross_entropy(logits, labels, reduction="sum")
        return loss, (logits.argmax(dim=1) == labels).sum().float()


@dataclass
class Llmixtic:
    width: int = 128
    heads: int = 4
    feed_forward: int = 64
    dropout: float = 0.1
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    batch_size: int = 32
    validation_share: float = 0.1
    patience: int = 3

    accepts: ClassVar[tuple[Form, ...]] = ("tokens",)
    version: ClassVar[int] = 1
    uses_trainer: ClassVar[bool] = True

    def prepare(self) -> dict[str, Any]:
        for key in ("width", "heads", "feed_forward"):
            require_whole(f"head.{key}", getattr(self, key))
        require(self.width % self.heads == 0, "head.width must be a multiple of head.heads.")
        require_number("head.dropout", self.dropout, 0, below=1)
        check_training(self)
        return {}

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        labels, units, seed = numbers(rows, "label"), numbers(rows, "unit"), current().seed
        parts = hold_out(labels, units, self.validation_share, seed, "head.validation_share")
        texts = [own.values if len(own.values) else _blank(own) for own in features]
        torch.manual_seed(seed)
        self._network = Network(texts[0].shape[1], int(labels.max()) + 1, self)
        train, validation = (_Examples([texts[row] for row in own], labels[own]) for own in parts)
        module = FineTuning(self, self._network, train, validation)
        fit_module(module, _TRAINER_DEFAULTS, patience=self.patience)

    @torch.no_grad()
    def predict_proba(self, features: Sequence[Tokens]) -> np.ndarray:
        network = self._network.to(device(), torch.float32).eval()
        logits: Tensor = network(
            [own.values if len(own.values) else _blank(own) for own in features]
        )
        # Without a token there is no evidence, and a tie goes to human.
        logits[[not len(own.values) for own in features]] = 0
        return logits.cpu().double().softmax(dim=1).numpy()

    def save(self, folder: Path) -> None:
        save_file(self._network.state_dict(), folder / "network.safetensors")

    def load(self, folder: Path) -> None:
        weights = load_file(folder / "network.safetensors")
        self._network = Network(len(weights["norm.bias"]), len(weights["output.bias"]), self)
        self._network.load_state_dict(weights)


def _blank(tokens: Tokens) -> np.ndarray:
    return np.zeros((1, tokens.values.shape[1]), np.float32)
