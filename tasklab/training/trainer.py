"""Fitting a LightningModule: early stopping, best weights, curves, checkpoints and devices."""

import gc
import inspect
import multiprocessing
import signal
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

from tasklab.context import current
from tasklab.errors import UserError, first_line, require, suggestion
from tasklab.models.devices import device, precision
from tasklab.models.devices import devices as allowed_devices
from tasklab.training.callbacks import Checkpoints, Curves, KeepBest, Progress
from tasklab.util.console import quiet_lightning, say
from tasklab.util.settings import number, whole

_OURS_TO_SET = {
    *("callbacks", "logger", "plugins", "strategy", "num_nodes", "default_root_dir"),
    *("enable_checkpointing", "enable_progress_bar", "use_distributed_sampler"),
    # They end a fit between two validations, and what it learnt after the last would be dropped.
    *("max_steps", "min_steps", "max_time"),
}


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
    module: pl.LightningModule,
    defaults: Mapping[str, Any],
    *,
    patience: int,
    is_long: bool = False,
) -> None:
    """Train until `val_loss` stops falling, and leave `module` with its best weights.

    `defaults` are Trainer arguments, which the user's `trainer.*` overrides. Only a fit that
    `is_long` is worth checkpoints and several devices.
    """
    context = current()
    if is_long:
        # A trainer and its module refer to each other, and keep earlier folds' weights.
        gc.collect()
    with _work_folder(is_long) as folder:
        processes = process_count() if is_long else 1
        curves = Curves(folder / "curves.json", context.log if processes == 1 else None)
        callbacks: list[pl.Callback] = [KeepBest(patience), curves, Progress(context.stage)]
        checkpoint = folder / "last.ckpt"
        if is_long and context.checkpoint_dir:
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
            curves.read()
            for point in curves.points:
                context.log(point)
    require(
        not curves.points or any("val_loss" in point for point in curves.points),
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


@contextmanager
def _work_folder(is_long: bool) -> Iterator[Path]:
    lasting = current().checkpoint_dir
    if is_long and lasting:
        lasting.mkdir(parents=True, exist_ok=True)
        yield lasting
    else:
        with tempfile.TemporaryDirectory(prefix="tasklab-") as folder:
            yield Path(folder)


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
