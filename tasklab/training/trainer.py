"""Training by Lightning: a module for any network over sequences, and fitting any module."""

import gc
import inspect
import math
import multiprocessing
import signal
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from torch import Tensor
from torch.nn.utils import clip_grad_norm_, clip_grad_value_
from torch.utils.data import DataLoader
from tqdm import tqdm

from tasklab.context import current
from tasklab.errors import UserError, first_line, require, suggestion
from tasklab.models.devices import device, precision
from tasklab.models.devices import devices as allowed_devices
from tasklab.training.batches import Examples
from tasklab.util.console import progress, quiet_lightning, say
from tasklab.util.files import atomic, read_json, write_json
from tasklab.util.settings import number, whole

_LOSS_SMOOTHING = 0.02
# At a rate that suits pretrained weights, small layers under `model.added` would barely move.
_ADDED_SPEED = 50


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

    def totals(self, examples: Examples, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """A device's share of the rows may be empty, and so may a class in a batch."""
        nothing = torch.zeros((), device=self.device)
        return examples.totals(self.model, rows) if len(rows) else (nothing, nothing)

    def start_step(self, index: int) -> np.ndarray:
        """Seed the step, and return its rows."""
        step_seed = np.random.SeedSequence([self.seed, self.current_epoch, index, self.global_rank])
        # Seeding every kind of GPU takes as long as a small network's step.
        generators = torch.default_generator if self.device.type == "cpu" else torch
        generators.manual_seed(int(step_seed.generate_state(1)[0]))
        order = _shuffled(len(self.train_examples), self.seed, self.current_epoch)
        return order[index * self.head.batch_size :][: self.head.batch_size]

    def log_recent(self, name: str, recent: Tensor, value: Tensor, index: int) -> None:
        """Lightning's own epoch mean is ready only after validation, when the curves are read."""
        weight = max(_LOSS_SMOOTHING, 1 / (index + 1))
        self.log(name, recent.lerp_(value.detach().to(recent.dtype), weight).clone())

    def validation_step(self, *_: Any) -> None:
        count = len(self.validation_examples)
        share = np.arange(count)[self.global_rank :: self.trainer.world_size]
        totals = torch.stack(self.totals(self.validation_examples, share))
        loss, correct = self.trainer.strategy.reduce(totals, reduce_op="sum") / count
        self.log_dict({"val_loss": loss, "val_accuracy": correct}, batch_size=count)


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def _steps(count: int) -> DataLoader[int]:
    return DataLoader(range(count), batch_size=None)  # type: ignore[arg-type]


_OURS_TO_SET = {
    *("callbacks", "logger", "plugins", "strategy", "num_nodes", "default_root_dir"),
    *("enable_checkpointing", "enable_progress_bar", "use_distributed_sampler"),
    # They end a fit between two validations, and what it learnt after the last would be dropped.
    *("max_steps", "min_steps", "max_time"),
}


class KeepBest(pl.Callback):
    """Logs each validation, and stops after `patience` of them without a lower `val_loss`.

    It restores the best weights from memory: ModelCheckpoint would write a file for each epoch of
    each small fit. Processes that cannot `log` leave their points in `file`.
    """

    def __init__(self, patience: int, file: Path, log: Callable[[Any], None] | None) -> None:
        self.patience, self.file, self.log_point = patience, file, log
        self.points: list[dict[str, float]] = []
        self.weights: dict[str, Tensor] = {}

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.sanity_checking:
            return
        values = {name: float(value) for name, value in trainer.callback_metrics.items()}
        finite = {name: value for name, value in values.items() if math.isfinite(value)}
        self._add({"epoch": trainer.current_epoch + 1, **finite})
        losses = [math.inf, *(point.get("val_loss", math.inf) for point in self.points)]
        waited = len(self.points) - losses.index(min(losses))
        if not waited:
            self.weights = {k: v.to("cpu", copy=True) for k, v in module.state_dict().items()}
        if waited >= self.patience:
            trainer.should_stop = True

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.weights:
            module.load_state_dict(self.weights, strict=module.strict_loading)
        if self.log_point is None and trainer.is_global_zero:
            write_json(self.file, self.points)

    def state_dict(self) -> dict[str, Any]:
        return {"points": self.points, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.weights = state["weights"]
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


class ProgressBar(pl.Callback):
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


def check_trainer_keys(keys: Iterable[str]) -> None:
    allowed = sorted({*inspect.signature(pl.Trainer).parameters} - _OURS_TO_SET)
    for key in keys:
        require(
            key in allowed,
            f"trainer.{key} is not a Trainer argument that can be set here."
            + suggestion(key, allowed),
        )


def check_trainer() -> None:
    """Refuse wrong `trainer.*` values before features are computed for them."""
    options = current().trainer
    if options.get("max_epochs") is not None:
        whole().check("trainer.max_epochs", options["max_epochs"])
    number(0).check("trainer.checkpoint_minutes", options.get("checkpoint_minutes", 0))
    require(
        precision() not in ("16", "16-mixed") or device().type != "cpu",
        "A CPU has no float16 training. Use trainer.precision=bf16-mixed.",
    )
    try:
        _trainer({}, [], Path(tempfile.gettempdir()), process_count())
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise UserError(f"Lightning refuses the trainer settings: {first_line(error)}.") from error


def process_count() -> int:
    devices = current().trainer.get("devices", 1)
    if devices in ("auto", -1):
        return len(allowed_devices())
    if not isinstance(devices, list):
        whole().check("trainer.devices", devices)
    return len(devices) if isinstance(devices, list) else int(devices)


def fit_module(
    module: pl.LightningModule, defaults: Mapping[str, Any], *, patience: int, is_long: bool = False
) -> None:
    """Train until `val_loss` stops falling, and leave `module` with its best weights.

    `defaults` are Trainer arguments, which the user's `trainer.*` overrides. Only a fit that
    `is_long` is worth checkpoints and several devices.
    """
    context = current()
    if is_long:
        # A trainer and its module refer to each other, and keep earlier folds' weights.
        gc.collect()
    processes, lasting = (process_count(), context.checkpoint_dir) if is_long else (1, None)
    with tempfile.TemporaryDirectory(prefix="tasklab-") as scratch:
        folder = lasting or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        best = KeepBest(patience, folder / "curves.json", context.log if processes == 1 else None)
        callbacks: list[pl.Callback] = [best, ProgressBar(context.stage)]
        checkpoint = folder / "last.ckpt"
        if lasting:
            minutes = context.trainer.get("checkpoint_minutes", 10)
            callbacks.append(Checkpoints(checkpoint, 60 * minutes))
        resumes = _is_whole(checkpoint)
        if resumes:
            say(f"{context.stage}: continuing from the last checkpoint")
        trainer = _trainer(defaults, callbacks, folder, processes)
        if processes > 1 and multiprocessing.get_start_method(allow_none=True) == "loky":
            # In a joblib worker. New processes would inherit a start method that they do not have.
            multiprocessing.set_start_method("spawn", force=True)
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            trainer.fit(module, ckpt_path=checkpoint if resumes else None, weights_only=True)
        except torch.OutOfMemoryError as error:
            raise UserError(
                "The GPU ran out of memory. Lower head.batch_size (+trainer.accumulate_grad_batches"
                " makes up for it) or head.max_length."
            ) from error
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None  # Lightning's own status is success.
        except SystemExit as stop:
            # Lightning turns Ctrl-C into an exit and ignores the next, which suits no notebook.
            if trainer.interrupted and isinstance(stop.__context__, KeyboardInterrupt):
                signal.signal(signal.SIGINT, on_interrupt)
                raise KeyboardInterrupt from None
            raise
        if processes > 1:
            best.points = read_json(best.file)
            for point in best.points:
                context.log(point)
    require(
        not best.points or any("val_loss" in point for point in best.points),
        "Training diverged: the validation loss was never a number. Lower head.learning_rate.",
    )
    module.eval()


def _is_whole(checkpoint: Path) -> bool:
    """torch saves a zip, whose checksums it does not read."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (FileNotFoundError, zipfile.BadZipFile):
        return False


def _trainer(
    defaults: Mapping[str, Any], callbacks: list[pl.Callback], root: Path, processes: int
) -> pl.Trainer:
    quiet_lightning()
    chosen = {key: value for key, value in current().trainer.items() if value is not None}
    chosen.pop("checkpoint_minutes", None)
    devices = chosen.get("devices")
    options: dict[str, Any] = {
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        **defaults,
        **chosen,
    } | {
        "accelerator": device().type,
        "devices": devices[:processes] if isinstance(devices, list) else processes,
        "precision": precision(),
    }
    # Lightning's default launcher reruns the whole command line, and with it a whole sweep.
    spawned = DDPStrategy(start_method="spawn", find_unused_parameters=True)
    return pl.Trainer(
        **options,
        strategy=spawned if processes > 1 else "auto",
        # Left to detect Slurm, Lightning would requeue jobs and resume stray checkpoints itself.
        plugins=[LightningEnvironment()],
        default_root_dir=root,
        callbacks=callbacks,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        use_distributed_sampler=False,
    )
