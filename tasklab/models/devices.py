"""Where torch work runs, and in what arithmetic."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from tasklab.context import current
from tasklab.errors import UserError
from tasklab.models import cuda_builds
from tasklab.util.settings import choice


def visible_gpus() -> list[torch.device]:
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.device("cuda", index) for index in range(count)]


def devices() -> list[torch.device]:
    """Those that `trainer.accelerator` and `trainer.devices` allow. Outside a run, every GPU."""
    trainer = current().trainer
    accelerator, asked = trainer.get("accelerator", "auto"), trainer.get("devices")
    choice("auto", "cpu", "gpu", "cuda", "mps").check("trainer.accelerator", accelerator)
    if accelerator in ("auto", "gpu", "cuda"):
        if gpus := visible_gpus():
            _turn_off_cudnn_attention()
            if not isinstance(asked, list):
                return gpus[: asked if isinstance(asked, int) and asked > 0 else None]
            for index in asked:
                choice(*range(len(gpus))).check("Each of trainer.devices", index)
            return [gpus[index] for index in asked]
        cuda_builds.explain_unseen_gpu()
    if accelerator in ("gpu", "mps") and torch.backends.mps.is_available():
        return [torch.device("mps")]
    if accelerator in ("auto", "cpu"):
        return [torch.device("cpu")]
    raise UserError(f"trainer.accelerator is {accelerator}, but torch sees no such device.")


@cache
def _turn_off_cudnn_attention() -> None:
    """It plans anew for each shape of batch, and can corrupt generated text (pytorch#193893)."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def device() -> torch.device:
    first = devices()[0]
    if first.type == "cuda":
        cuda_builds.require_kernels(first)
    return first


def device_name() -> str:
    chosen = device()
    return torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else chosen.type


def memory_of(gpu: torch.device) -> int:
    """In bytes. Apple's is shared with the CPU, so a modest part is assumed."""
    return torch.cuda.get_device_properties(gpu).total_memory if gpu.type == "cuda" else 8 << 30


def has_tensor_cores() -> bool:
    """For bfloat16 and TF32, which came with NVIDIA's Ampere."""
    return device().type == "cuda" and torch.cuda.get_device_capability(device()) >= (8, 0)


def precision() -> str:
    """`trainer.precision`, where `auto` means mixed precision on a GPU and float32 elsewhere."""
    asked = str(current().trainer.get("precision", "auto"))
    if asked != "auto":
        return asked
    if has_tensor_cores():
        return "bf16-mixed"
    return "16-mixed" if device().type == "cuda" else "32-true"


def resolved(asked: str, with_tensor_cores: str) -> str:
    """The precision of a frozen model."""
    if asked != "auto":
        return asked
    return with_tensor_cores if has_tensor_cores() else "float32"


def arithmetic_of(precision: str) -> str:
    """For a cache's key. Only in float32 do devices agree closely enough to share values."""
    return precision if precision == "float32" else precision + device().type


@contextmanager
def matrix_products(precision: str) -> Iterator[None]:
    """TF32 if that is the precision, and exact float32 otherwise, whatever the caller has set."""
    products = torch.backends.cuda.matmul
    before, products.fp32_precision = (
        products.fp32_precision,
        "tf32" if precision == "tf32" else "ieee",
    )
    try:
        yield
    finally:
        products.fp32_precision = before


@contextmanager
def predicting(trained_with: str, output: nn.Linear) -> Iterator[None]:
    """A fine-tuned model predicts in bfloat16 on tensor cores, unless it was trained without.

    Its `output` layer stays in float32, since bfloat16 would tie the scores of many texts.
    """
    if not has_tensor_cores() or trained_with.startswith(("32", "64")):
        yield
        return

    def exactly(layer: nn.Linear, inputs: tuple[Tensor], _: Tensor) -> Tensor:
        with torch.autocast(device().type, enabled=False):
            return nn.functional.linear(inputs[0].float(), layer.weight, layer.bias)

    with output.register_forward_hook(exactly), torch.autocast(device().type, torch.bfloat16):
        yield


def send(values: Any, to: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """Without waiting for the GPU, which a plain copy does until all its queued work is done."""
    tensor = torch.as_tensor(values, dtype=dtype)
    return (tensor.pin_memory() if to.type == "cuda" else tensor).to(
        to, non_blocking=to.type not in ("cpu", "mps")
    )


def reuse_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, so each batch would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)
