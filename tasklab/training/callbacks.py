"""Lightning callbacks whose state travels in checkpoints and between processes."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from torch import Tensor
from tqdm import tqdm

from tasklab.util.console import progress, quiet_lightning
from tasklab.util.files import atomic, read_json, write_json


class KeepBest(pl.Callback):
    """Stops after `patience` checks without a lower `val_loss`, and restores the best weights.

    They are kept in memory: ModelCheckpoint would write a file for each epoch of each small fit.
    """

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.loss = math.inf
        self.waited = 0
        self.weights: dict[str, Tensor] = {}

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.sanity_checking:
            return
        loss = float(trainer.callback_metrics["val_loss"])
        self.waited += 1
        if loss < self.loss:
            self.loss, self.waited = loss, 0
            self.weights = {k: v.to("cpu", copy=True) for k, v in module.state_dict().items()}
        if self.waited >= self.patience:
            trainer.should_stop = True

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.weights:
            module.load_state_dict(self.weights, strict=module.strict_loading)

    def state_dict(self) -> dict[str, Any]:
        return {"loss": self.loss, "waited": self.waited, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.loss, self.waited, self.weights = state["loss"], state["waited"], state["weights"]


class Curves(pl.Callback):
    """Collects what the module logs at each validation. Other processes report through `file`."""

    def __init__(self, file: Path, log: Callable[[Mapping[str, float]], None] | None) -> None:
        self.file = file
        self.log_point = log
        self.points: list[dict[str, float]] = []

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not trainer.sanity_checking:
            values = {name: float(value) for name, value in trainer.callback_metrics.items()}
            finite = {name: value for name, value in values.items() if math.isfinite(value)}
            self._add({"epoch": trainer.current_epoch + 1, **finite})

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.log_point is None and trainer.is_global_zero:
            write_json(self.file, self.points)

    def read(self) -> None:
        self.points = read_json(self.file)

    def state_dict(self) -> dict[str, Any]:
        return {"points": self.points}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for point in state["points"]:
            self._add(point)

    def _add(self, point: dict[str, float]) -> None:
        self.points.append(point)
        if self.log_point:
            self.log_point(point)


class Checkpoints(pl.Callback):
    """Replaces `file` atomically every so many seconds."""

    def __init__(self, file: Path, seconds: float) -> None:
        self.file = file
        self.seconds = seconds
        self.saved_at = time.monotonic()

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        # A checkpoint holds no gradients, and resuming from the last batch would skip validation.
        if trainer.is_last_batch or (index + 1) % trainer.accumulate_grad_batches:
            return
        if not trainer.strategy.broadcast(time.monotonic() - self.saved_at >= self.seconds):
            return
        if trainer.is_global_zero:
            with atomic(self.file) as partial:
                trainer.save_checkpoint(partial, weights_only=False)
        else:
            trainer.save_checkpoint(self.file, weights_only=False)  # Only waits for the writer.
        self.saved_at = time.monotonic()


class Progress(pl.Callback):
    """One bar for the whole fit, where Lightning's own shows two for each epoch."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.bar: tqdm | None = None

    def setup(self, trainer: pl.Trainer, module: pl.LightningModule, stage: str) -> None:
        quiet_lightning()  # A spawned process starts with the library's own settings.

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.is_global_zero:
            total = (trainer.max_epochs or 1) * trainer.num_training_batches
            done = trainer.fit_loop.total_batch_idx + 1
            self.bar = progress(total=total, initial=done, desc=f"{self.stage}: training")

    def on_train_batch_end(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.update()

    def on_train_end(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()
