"""Where torch work runs, and how it runs fastest there."""

import ctypes
import platform
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.errors import UserError, require_choice

# Below this many input values, preparing a oneDNN kernel costs more than it saves.
_ONEDNN_MIN_VALUES = 32_768


def device() -> torch.device:
    """The device that `trainer.accelerator` and `trainer.devices` ask for."""
    trainer = current().trainer
    accelerator = trainer.get("accelerator", "auto")
    require_choice("trainer.accelerator", accelerator, "auto", "cpu", "gpu", "cuda", "mps")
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


def reuse_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, so each batch would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)


@cache
def onednn_is_quicker() -> bool:
    """torch sends float32 matrix products to MKL, which leaves AMD's AVX-512 unused.

    oneDNN uses it. On a processor without, MKL is about a tenth quicker.
    """
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return bool(has_both and torch.backends.cpu.get_cpu_capability() == "AVX512")


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, or where that is quicker oneDNN's 1x1 convolution, which equals it."""
    suits_onednn = (
        values.is_cpu
        and values.dtype == torch.float32
        and values.numel() >= _ONEDNN_MIN_VALUES
        and onednn_is_quicker()
        and not torch.is_autocast_enabled("cpu")
    )
    if not suits_onednn:
        return functional.linear(values, weight, bias)
    image = values.reshape(1, -1, 1, values.shape[-1]).permute(0, 3, 1, 2)
    kernel = weight[:, :, None, None]
    product = torch.mkldnn_convolution(image, kernel, bias, (0, 0), (1, 1), (1, 1), 1)
    return product.permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


def use_fast_linear(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _FastLinear


class _FastLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def token_batches(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Positions, longest first, in batches of at most `budget` tokens with their padding."""
    batches: list[list[int]] = []
    for position in sorted(range(len(lengths)), key=lambda p: -lengths[p]):
        if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= budget:
            batches[-1].append(position)
        else:
            batches.append([position])
    return batches
