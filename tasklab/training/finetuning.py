"""The LightningModule that trains any network over sequences."""

from collections.abc import Iterable, Sequence, Sized
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from tasklab.context import current
from tasklab.models.devices import send, token_batches, token_budget

_PLAIN_ENCODERS = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")
_LOSS_SMOOTHING = 0.02
# At a rate that suits pretrained weights, small layers under `model.added` would barely move.
_ADDED_SPEED = 50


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
    values = pad_sequence([torch.tensor(row) for row in sequences], True, padding)
    mask = torch.arange(values.shape[1]) < torch.tensor([len(row) for row in sequences])[:, None]
    return send(values, device), send(mask, device)


def attention_mask(model: Any, mask: Tensor, lengths: Iterable[int]) -> Tensor | None:
    """Given a plain mask, transformers waits for the GPU to say whether there is any padding."""
    config = model.config
    if config.model_type not in _PLAIN_ENCODERS or config._attn_implementation != "sdpa":
        return mask.long()
    return None if len(set(lengths)) == 1 else mask[:, None, None, :]


class FineTuning(pl.LightningModule):
    """A step's rows and dropout follow from the seed and the step's number alone.

    So a run resumed from a checkpoint goes on exactly as it would have, and several devices share
    the batches that one would have had.
    """

    recent_loss: Tensor

    def __init__(self, head: Any, model: Any, train: Examples, validation: Examples) -> None:
        super().__init__()
        self.model = model.train()
        self.train_examples, self.validation_examples = train, validation
        self.head, self.seed = head, current().seed
        self.register_buffer("recent_loss", torch.zeros(()))
        self.strict_loading = False

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        """Without frozen weights, which for a large model would fill every checkpoint."""
        frozen = {n for n, weights in self.named_parameters() if not weights.requires_grad}
        state = super().state_dict(*arguments, **options)
        return {name: value for name, value in state.items() if name not in frozen}

    def configure_optimizers(self) -> Any:
        groups: dict[tuple[bool, bool], Any] = {}
        decay = self.head.weight_decay
        for name, weights in self.model.named_parameters():
            if weights.requires_grad:
                is_matrix, is_added = weights.ndim > 1, name.startswith("added.")
                rate = self.head.learning_rate * (_ADDED_SPEED if is_added else 1)
                group = {"params": [], "lr": rate, "weight_decay": decay * is_matrix}
                groups.setdefault((is_matrix, is_added), group)["params"].append(weights)
        optimiser = torch.optim.AdamW(
            list(groups.values()),
            # A fused optimiser unscales float16 gradients itself, too late for clipping them.
            # False would turn off the next quickest way too.
            fused=None if self.trainer.precision == "16-mixed" else True,
        )
        steps = int(self.trainer.estimated_stepping_batches)
        falling = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": falling, "interval": "step"}}

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        # Lightning refuses to clip for a fused optimiser even in bfloat16, where nothing is scaled.
        by_value = gradient_clip_algorithm == "value"
        if gradient_clip_val:
            clip = clip_grad_value_ if by_value else clip_grad_norm_
            clip(self.parameters(), gradient_clip_val)

    def train_dataloader(self) -> Any:
        return _steps(-(-len(self.train_examples) // self.head.batch_size))

    def val_dataloader(self) -> Any:
        return _steps(1)

    def on_train_start(self) -> None:
        self.train()

    def training_step(self, _: Any, index: int) -> Tensor:
        rows, world, rank = self.start_step(index), self.trainer.world_size, self.global_rank
        # The batch is random, as the organisers' are. Only its forward passes go by length, which
        # saves the padding and leaves the gradient as it was.
        share = rows[rank::world]
        total, _ = self.train_examples.totals(self.model, share if len(share) else rows[:1])
        # Devices average their gradients, and one without rows must still take part.
        loss = total * (world / len(rows) if len(share) else 0)
        self.log_recent("train_loss", self.recent_loss, loss, index)
        return loss

    def start_step(self, index: int) -> np.ndarray:
        """Seed the step, and return its rows."""
        step_seed = np.random.SeedSequence([self.seed, self.current_epoch, index, self.global_rank])
        torch.manual_seed(int(step_seed.generate_state(1)[0]))
        order = _shuffled(len(self.train_examples), self.seed, self.current_epoch)
        return order[index * self.head.batch_size :][: self.head.batch_size]

    def log_recent(self, name: str, recent: Tensor, value: Tensor, index: int) -> None:
        """Lightning's own epoch mean is ready only after validation, when the curves are read."""
        weight = max(_LOSS_SMOOTHING, 1 / (index + 1))
        self.log(name, recent.lerp_(value.detach().to(recent.dtype), weight).clone())

    def validation_step(self, *_: Any) -> None:
        count = len(self.validation_examples)
        share = np.arange(count)[self.global_rank :: self.trainer.world_size]
        totals = torch.stack(self.validation_examples.totals(self.model, share))
        loss, correct = self.trainer.strategy.reduce(totals, reduce_op="sum") / count
        self.log_dict({"val_loss": loss, "val_accuracy": correct}, batch_size=count)


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def _steps(count: int) -> DataLoader[int]:
    return DataLoader(range(count), batch_size=None)  # type: ignore[arg-type]
