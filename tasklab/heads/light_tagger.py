"""A small convolutional tagger over per-token statistics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Form, Tokens
from tasklab.errors import require_number, require_whole
from tasklab.models.devices import device
from tasklab.training.finetuning import FineTuning, check_training, padded
from tasklab.training.tagging import split_tagged
from tasklab.training.trainer import fit_module

if TYPE_CHECKING:
    from datasets import Dataset

_TRAINER_DEFAULTS = {"max_epochs": 30, "gradient_clip_val": 1.0}
# Steadies a mean over few tokens.
_PRIOR_TOKENS = 5


class Network(nn.Module):
    """A token is set against all that comes before it and all that comes after.

    What marks a boundary is the change between the two, more than any level, which varies with the
    domain.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, settings: LightTagger) -> None:
        super().__init__()
        width = settings.width
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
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
        own = functional.gelu(self.embed(((values - self.mean) / self.scale).mT)) * mask
        seen, count = mask.cumsum(dim=2), mask.sum(dim=2, keepdim=True)
        own = (own - own.sum(dim=2, keepdim=True) / count) * mask
        # The values now sum to 0, so what follows a token sums to minus what has gone before.
        so_far = own.cumsum(dim=2)
        context = [so_far / (seen + _PRIOR_TOKENS), -so_far / (count - seen + _PRIOR_TOKENS)]
        states = self.mix(torch.cat([own, *context, 2 * seen / count - 1], dim=1)) * mask
        for layer in self.layers:
            states = (states + self.dropout(functional.gelu(layer(states)))) * mask
        logits: Tensor = self.output(states)[:, 0].float()
        return logits


@dataclass
class LightTagger:
    width: int = 32
    layers: int = 6
    dropout: float = 0.1
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    batch_size: int = 16
    validation_share: float = 0.1
    patience: int = 10

    accepts: ClassVar[tuple[Form, ...]] = ("tokens",)
    version: ClassVar[int] = 1
    uses_trainer: ClassVar[bool] = True

    def prepare(self) -> dict[str, Any]:
        require_whole("head.width", self.width)
        require_whole("head.layers", self.layers, 1, 10)
        require_number("head.dropout", self.dropout, 0, below=1)
        check_training(self)
        return {}

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        train, validation = split_tagged(features, rows, self.validation_share)
        scaler = StandardScaler().fit(np.concatenate(train.inputs))
        torch.manual_seed(current().seed)
        self._network = Network(scaler.n_features_in_, self)
        self._network.mean = torch.tensor(scaler.mean_).float()
        self._network.scale = torch.tensor(scaler.scale_).float()
        module = FineTuning(self, self._network, train, validation)
        fit_module(module, _TRAINER_DEFAULTS, patience=self.patience)

    @torch.no_grad()
    def score_tokens(self, features: Sequence[Tokens]) -> list[Tokens]:
        network = self._network.to(device(), torch.float32).eval()
        return [
            Tokens(offsets, network([values])[0].cpu().numpy() if len(values) else np.empty(0))
            for offsets, values in features
        ]

    def save(self, folder: Path) -> None:
        save_file(self._network.state_dict(), folder / "network.safetensors")

    def load(self, folder: Path) -> None:
        weights = load_file(folder / "network.safetensors")
        self._network = Network(len(weights["mean"]), self)
        self._network.load_state_dict(weights)
