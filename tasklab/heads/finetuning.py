"""The LightningModule that fine-tunes a sequence classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from tasklab.support.compute import token_batches

# A CPU is fastest while a pass fits its cache. A GPU wants a whole batch at once.
_CPU_TOKENS, _GPU_TOKENS = 1024, 16_384
_LOSS_SMOOTHING = 0.02


@dataclass(frozen=True)
class Examples:
    tokens: list[np.ndarray]
    labels: np.ndarray


def passes_over(tokens: Sequence[np.ndarray], device: torch.device) -> list[list[int]]:
    """Positions grouped by length, so that little of each forward pass is padding."""
    budget = _CPU_TOKENS if device.type == "cpu" else _GPU_TOKENS
    return token_batches([len(text) for text in tokens], budget)


def logits_of(model: Any, tokens: Sequence[np.ndarray]) -> Tensor:
    texts = [torch.from_numpy(text).long() for text in tokens]
    padded = pad_sequence(texts, batch_first=True, padding_value=model.config.pad_token_id)
    mask = torch.arange(padded.shape[1]) < torch.tensor([len(text) for text in texts])[:, None]
    output = model(input_ids=padded.to(model.device), attention_mask=mask.long().to(model.device))
    return output.logits.float()  # type: ignore[no-any-return]


class FineTuning(pl.LightningModule):
    """A step's rows and dropout follow from the seed and the step's number alone.

    So a run resumed from a checkpoint goes on exactly as it would have, and several devices share
    the batches that one would have had.
    """

    recent_loss: Tensor

    def __init__(
        self,
        model: Any,
        train: Examples,
        validation: Examples,
        *,
        batch_size: int,
        learning_rate: float,
        weight_decay: float,
        seed: int,
    ) -> None:
        super().__init__()
        self.model = model.train()
        self.train_examples, self.validation_examples = train, validation
        self.batch_size = batch_size
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.seed = seed
        self.register_buffer("recent_loss", torch.zeros(()))
        self._order: tuple[int, np.ndarray] | None = None

    def configure_optimizers(self) -> Any:
        matrices = [weights for weights in self.parameters() if weights.ndim > 1]
        biases_and_norms = [weights for weights in self.parameters() if weights.ndim <= 1]
        groups: Any = [{"params": matrices}, {"params": biases_and_norms, "weight_decay": 0.0}]
        optimiser = torch.optim.AdamW(
            groups,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            # A fused optimiser unscales float16 gradients itself, too late for clipping them.
            fused=self.trainer.precision != "16-mixed",
        )
        steps = int(self.trainer.estimated_stepping_batches)
        decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": decay, "interval": "step"}}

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
        return _steps(-(-len(self.train_examples.labels) // self.batch_size))

    def val_dataloader(self) -> Any:
        return _steps(1)

    def on_train_start(self) -> None:
        self.train()

    def training_step(self, _: Any, index: int) -> Tensor:
        examples = self.train_examples
        rows = self._shuffled()[index * self.batch_size :][: self.batch_size]
        world, rank = self.trainer.world_size, self.global_rank
        step_seed = np.random.SeedSequence([self.seed, self.current_epoch, index, rank])
        torch.manual_seed(int(step_seed.generate_state(1)[0]))
        # The batch is random, as the organisers' are. Only its forward passes go by length, which
        # saves the padding and leaves the gradient as it was.
        own = rows[rank::world]
        total, _ = self._totals(examples, own if len(own) else rows[:1])
        # Devices average their gradients, and one without rows must still take part.
        loss = total * (world / len(rows) if len(own) else 0)
        # Lightning's own epoch mean is ready only after validation, when the curves are read.
        weight = max(_LOSS_SMOOTHING, 1 / (index + 1))
        smoothed = self.recent_loss.lerp_(loss.detach().to(self.recent_loss.dtype), weight)
        self.log("train_loss", smoothed.clone())
        return loss

    def validation_step(self, *_: Any) -> None:
        count = len(self.validation_examples.labels)
        own = np.arange(count)[self.global_rank :: self.trainer.world_size]
        totals = torch.stack(self._totals(self.validation_examples, own))
        loss, correct = self.trainer.strategy.reduce(totals, reduce_op="sum") / count
        self.log_dict({"val_loss": loss, "val_accuracy": correct}, batch_size=count)

    def _shuffled(self) -> np.ndarray:
        if self._order is None or self._order[0] != self.current_epoch:
            generator = np.random.default_rng([self.seed, self.current_epoch])
            self._order = self.current_epoch, generator.permutation(len(self.train_examples.labels))
        return self._order[1]

    def _totals(self, examples: Examples, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """The summed loss over `rows`, and how many of them are right."""
        loss = correct = torch.zeros((), device=self.device)
        for positions in passes_over([examples.tokens[row] for row in rows], self.device):
            logits = logits_of(self.model, [examples.tokens[row] for row in rows[positions]])
            labels = torch.from_numpy(examples.labels[rows[positions]]).to(self.device)
            loss = loss + functional.cross_entropy(logits, labels, reduction="sum")
            correct = correct + (logits.argmax(dim=1) == labels).sum()
        return loss, correct


def _steps(count: int) -> DataLoader[int]:
    return DataLoader(range(count), batch_size=None)  # type: ignore[arg-type]
