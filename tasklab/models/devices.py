"""Where torch work runs, and how it runs fastest there."""

import ctypes
import platform
from collections.abc import Sequence

import torch

from tasklab.context import current
from tasklab.errors import UserError
from tasklab.util.settings import choice


def device() -> torch.device:
    """The device that `trainer.accelerator` and `trainer.devices` ask for."""
    trainer = current().trainer
    accelerator = trainer.get("accelerator", "auto")
    choice("auto", "cpu", "gpu", "cuda", "mps").check("trainer.accelerator", accelerator)
    if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        chosen = trainer.get("devices")
        return torch.device("cuda", chosen[0] if isinstance(chosen, list) else 0)
    if accelerator in ("gpu", "mps") and torch.backends.mps.is_available():
        return torch.device("mps")
    if accelerator in ("auto", "cpu"):
        return torch.device("cpu")
    raise UserError(f"trainer.accelerator is {accelerator}, but torch sees no such device.")


def device_name() -> str:
    chosen = device()
    return torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else chosen.type


def precision() -> str:
    """`trainer.precision`, where `auto` means mixed precision on a GPU and float32 elsewhere."""
    asked = str(current().trainer.get("precision", "auto"))
    if asked != "auto":
        return asked
    if device().type != "cuda":
        return "32-true"
    native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return "bf16-mixed" if native_bf16 else "16-mixed"


def arithmetic_of(precision: str) -> str:
    """For a cache's key. Only in float32 do devices agree closely enough to share values."""
    return precision if precision == "float32" else precision + device().type


def reuse_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, so each batch would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)


def token_batches(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Positions, longest first, in batches of at most `budget` tokens with their padding."""
    batches: list[list[int]] = []
    for position in sorted(range(len(lengths)), key=lambda p: -lengths[p]):
        if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= budget:
            batches[-1].append(position)
        else:
            batches.append([position])
    return batches
