"""A fully connected network over dense features."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Form
from tasklab.data.rows import Dataset, numbers
from tasklab.models.onednn import linear
from tasklab.training.heads import DROPOUT, PATIENCE, WIDTH, Standardising, TorchHead
from tasklab.util.settings import setting, whole

# Lightning's bookkeeping for a step costs more than a small network's update, so a step makes many.
_BATCHES_A_STEP = 256
_PREDICTION_ROWS = 8192


def default_batch_size(rows: int) -> int:
    """Small datasets need many updates in an epoch, and large ones have enough at any size."""
    return next((size for size in (512, 256, 128) if rows >= 128 * size), 64)


class Network(Standardising):
    """Standardises its input, so that concatenated features of any scale count alike."""

    def __init__(self, inputs: int, classes: int, settings: Mlp) -> None:
        super().__init__(inputs)
        widths = [inputs] + [settings.hidden_size] * settings.hidden_layers
        self.hidden = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.output = nn.Linear(widths[-1], classes)
        self.dropout = settings.dropout

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.mean).div_(self.scale)

    def forward(self, standardised: Tensor) -> Tensor:
        state = standardised
        for layer in cast(Iterable[nn.Linear], self.hidden):
            state = linear(state, layer.weight, layer.bias).relu()
            if self.training and self.dropout:
                state = state * _dropout_mask(state, self.dropout)
        return self.output(state)  # type: ignore[no-any-return]


def _dropout_mask(like: Tensor, rate: float) -> Tensor:
    """From 16 random bits for each value. On a CPU, torch's own costs as much as the layer."""
    words = torch.empty(-(-like.numel() // 4), dtype=torch.int64, device=like.device)
    draws = words.random_(-(2**63), None).view(torch.int16)[: like.numel()].view(like.shape)
    return (draws >= int(rate * 2**16) - 2**15).to(like.dtype).div_(1 - rate)


class MlpModule(pl.LightningModule):
    """Holds the rows as two tensors on the device. Its loaders hand out only positions."""

    inputs: Tensor
    labels: Tensor

    def __init__(self, head: Mlp, network: Network, inputs: Tensor, rows: Dataset) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.head, self.network = head, network
        self.training_rows, self.validation_rows = map(torch.from_numpy, head.hold_out(rows))
        self.batch_size = head.batch_size or default_batch_size(len(rows))
        self.register_buffer("inputs", network.standardise(inputs), persistent=False)
        self.register_buffer("labels", torch.from_numpy(numbers(rows, "label")), persistent=False)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate, decay = self.head.learning_rate, self.head.weight_decay
        return torch.optim.AdamW(self.parameters(), rate, weight_decay=decay, fused=True)

    def train_dataloader(self) -> Any:
        return _Shuffled(self.training_rows, self.batch_size * _BATCHES_A_STEP)

    def val_dataloader(self) -> Any:
        return _Shuffled(self.validation_rows, _PREDICTION_ROWS)

    def on_train_epoch_start(self) -> None:
        self._losses: list[Tensor] = []

    def training_step(self, positions: Tensor, _: int) -> None:
        optimiser = self.trainer.optimizers[0]
        # Only float16 needs Lightning between the loss and the update, to scale the gradients.
        scaler = getattr(self.trainer.precision_plugin, "scaler", None)
        for batch in positions.split(self.batch_size):
            inputs, labels = self.inputs.index_select(0, batch), self.labels[batch]
            loss = functional.cross_entropy(self.network(inputs), labels)
            optimiser.zero_grad()
            if scaler is None:
                loss.backward()
                optimiser.step()
            else:
                scaler.scale(loss).backward()
                scaler.step(optimiser)
                scaler.update()
            # Autocast would otherwise go on using its copy of the weights from before the update.
            torch.clear_autocast_cache()
            self._losses.append(loss.detach())
        self.log("train_loss", torch.stack(self._losses).mean())

    def validation_step(self, positions: Tensor, _: int) -> None:
        labels = self.labels[positions]
        logits = self.network(self.inputs.index_select(0, positions))
        scores = {
            "val_loss": functional.cross_entropy(logits, labels),
            "val_accuracy": (logits.argmax(dim=1) == labels).float().mean(),
        }
        self.log_dict(scores, batch_size=len(labels))


@dataclass
class _Shuffled:
    positions: Tensor
    size: int

    def __len__(self) -> int:
        return -(-len(self.positions) // self.size)

    def __iter__(self) -> Any:
        return iter(self.positions[torch.randperm(len(self.positions))].split(self.size))


@dataclass(kw_only=True)
class Mlp(TorchHead):
    hidden_layers: int = setting(1, "The number of hidden layers.", whole(1, 4), shown=True)
    hidden_size: int = WIDTH(256)
    dropout: float = DROPOUT(0.2)
    batch_size: int | None = setting(  # type: ignore[assignment]
        None, "If unset, from 64 to 512, by the size of the dataset.", whole()
    )
    patience: int = PATIENCE(5)

    accepts: ClassVar[tuple[Form, ...]] = ("dense",)
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 100}
    unusable_trainer_keys: ClassVar[tuple[str, ...]] = (
        *("accumulate_grad_batches", "gradient_clip_val", "gradient_clip_algorithm"),
        *("limit_train_batches", "limit_val_batches", "val_check_interval", "overfit_batches"),
    )
    version: ClassVar[int] = 1

    def fit(self, features: np.ndarray, rows: Dataset) -> None:
        torch.manual_seed(current().seed)
        inputs = torch.as_tensor(features, dtype=torch.float32)
        self._network = Network(inputs.shape[1], numbers(rows, "label").max() + 1, self)
        self._network.mean = inputs.mean(dim=0)
        spread = (inputs - self._network.mean).square_().mean(dim=0).sqrt()
        # Dividing a constant column by its rounding error would blow up any other value later.
        is_constant = spread <= 1e-5 * self._network.mean.abs()
        self._network.scale = torch.where(is_constant, 1, spread)
        self._fit_module(MlpModule(self, self._network, inputs, rows))
        self._network.cpu().float()

    @torch.no_grad()
    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        network = self._network.eval()
        blocks = torch.as_tensor(features, dtype=torch.float32).split(_PREDICTION_ROWS)
        logits = torch.cat([network(network.standardise(block)) for block in blocks])
        # In float32, confident texts would all tie at exactly 1.
        return logits.double().softmax(dim=1).numpy()

    def _network_for(self, weights: dict[str, Tensor]) -> Network:
        return Network(len(weights["mean"]), len(weights["output.bias"]), self)
