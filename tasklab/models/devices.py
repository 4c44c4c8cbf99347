"""Where torch work runs, in what arithmetic, and in batches of what size."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from tasklab.context import current
from tasklab.errors import UserError, require
from tasklab.util.console import say
from tasklab.util.settings import choice

Value = TypeVar("Value")

_TOKENS_A_GIGABYTE = 1024
# More keeps no GPU busier.
_MOST_TOKENS = 65_536

# It runs on every CUDA 12 driver and later ones, and still has kernels for the V100.
_WIDEST_BUILD = "cu126"
_ADVICE = (
    f"Install torch's {_WIDEST_BUILD} build: `make install TORCH={_WIDEST_BUILD}` in a clone. "
    "To use the CPU, add trainer.accelerator=cpu, or set CUDA_VISIBLE_DEVICES to nothing."
)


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
        explain_unseen_gpu()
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
        require_kernels(first)
    return first


def device_name(chosen: torch.device | None = None) -> str:
    chosen = chosen or device()
    return torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else chosen.type


def memory_of(gpu: torch.device) -> int:
    """In bytes. Apple's is shared with the CPU, so a modest part is assumed."""
    return torch.cuda.get_device_properties(gpu).total_memory if gpu.type == "cuda" else 8 << 30


def has_tensor_cores() -> bool:
    """For bfloat16 and TF32, which came with NVIDIA's Ampere."""
    return device().type == "cuda" and torch.cuda.get_device_capability(device()) >= (8, 0)


def has_bfloat16() -> bool:
    """Whether the device multiplies in it, and not only by converting to float32."""
    if device().type != "cpu":
        return has_tensor_cores()
    is_allowed = os.environ.get("TASKLAB_CPU_BFLOAT16") != "0"
    return is_allowed and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def precision(*, fine_tuning: bool = False) -> str:
    """`trainer.precision`, with `auto` resolved. On a CPU, only a large model gains by bfloat16."""
    asked = str(current().trainer.get("precision", "auto"))
    if asked != "auto":
        return asked
    if has_tensor_cores() or (fine_tuning and has_bfloat16()):
        return "bf16-mixed"
    return "16-mixed" if device().type == "cuda" else "32-true"


def arithmetic_of(precision: str) -> str:
    """For a cache's key. Only in float32 do devices agree closely enough to share values."""
    return precision if precision == "float32" else precision + device().type


@contextmanager
def matrix_products(precision: str) -> Iterator[None]:
    """TF32 if that is the precision, and exact float32 otherwise, whatever the caller has set."""
    products = torch.backends.cuda.matmul
    before = products.fp32_precision
    products.fp32_precision = "tf32" if precision == "tf32" else "ieee"
    try:
        yield
    finally:
        products.fp32_precision = before


@contextmanager
def predicting(trained_with: str, output: nn.Linear, *, on_cpu: bool = False) -> Iterator[None]:
    """A fine-tuned model predicts in bfloat16 on tensor cores, unless it was trained without.

    With `on_cpu`, so it does on a CPU that has the instructions, if it was trained in bfloat16.
    Its `output` layer stays in float32, since bfloat16 would tie the scores of many texts.
    """
    is_quicker = has_bfloat16() if on_cpu and "bf16" in trained_with else has_tensor_cores()
    if not is_quicker or trained_with.startswith(("32", "64")):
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
    pinned = tensor.pin_memory() if to.type == "cuda" else tensor
    return pinned.to(to, non_blocking=to.type not in ("cpu", "mps"))


def reuse_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, so each batch would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)


def token_budget(on_cpu: int = 1024, on: torch.device | None = None) -> int:
    """The tokens of one pass. A CPU is fastest while they fit its cache. A GPU wants filling."""
    on = on or device()
    if on.type == "cpu":
        return on_cpu
    return max(on_cpu, min(_MOST_TOKENS, _TOKENS_A_GIGABYTE * memory_of(on) >> 30))


def shard_size(on_cpu: int) -> int | None:
    """For slow work: on a CPU, progress and a kill's loss go in smaller steps than the cache's."""
    return on_cpu if device().type == "cpu" else None


def token_batches(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Positions, longest first, in batches of at most `budget` tokens with their padding."""
    batches: list[list[int]] = []
    for position in sorted(range(len(lengths)), key=lambda p: -lengths[p]):
        if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= budget:
            batches[-1].append(position)
        else:
            batches.append([position])
    return batches


def in_batches(
    lengths: Sequence[int], budget: int, work: Callable[[list[int]], Iterable[Value]]
) -> list[Value]:
    """What `work` gives for each position. Out of memory, the rest go in batches half as large."""
    results: dict[int, Value] = {}
    while left := [position for position in range(len(lengths)) if position not in results]:
        for places in token_batches([lengths[position] for position in left], budget):
            batch = [left[place] for place in places]
            try:
                results |= dict(zip(batch, work(batch), strict=True))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise UserError(
                        "The GPU has too little memory for even one text. Use a smaller model, "
                        "fewer tokens or precision=bfloat16, or free the GPU of other work."
                    ) from error
                budget = len(batch) * lengths[batch[0]] // 2
                break
    return [results[position] for position in range(len(lengths))]


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS and cuBLAS raise a plain RuntimeError."""
    signs = ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def explain_unseen_gpu() -> None:
    """torch is silent where its build cannot use the GPU.

    A job that holds one is refused, since it would spend days on its few cores. Elsewhere, say so.
    """
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return
    if any(os.environ.get(name) for name in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS")):
        cause = _mismatch() or "the node's NVIDIA driver does not answer"
        raise UserError(f"Slurm granted this job a GPU, but torch sees none: {cause}. {_ADVICE}")
    _warn_once()


@cache
def _warn_once() -> None:
    if driver_version() and (cause := _mismatch()):
        say(f"Running on the CPU, because {cause}. {_ADVICE}")


@cache
def require_kernels(gpu: torch.device) -> None:
    built = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if "sm_" in name]
    major, minor = torch.cuda.get_device_capability(gpu)
    require(
        10 * major + minor >= min(built, default=0),
        f"torch {torch.__version__} has no kernels for a GPU as old as the "
        f"{torch.cuda.get_device_name(gpu)}. {_ADVICE}",
    )


def _mismatch() -> str | None:
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA"
    driver = driver_version()
    if driver and driver[0] < int(torch.version.cuda.split(".")[0]):
        return (
            f"torch {torch.__version__} was built for CUDA {torch.version.cuda}, and the driver "
            f"supports only CUDA {driver[0]}.{driver[1]}"
        )
    return None


def driver_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports. None without a driver and a GPU."""
    version = ctypes.c_int()
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None
    if driver.cuInit(0) or driver.cuDriverGetVersion(ctypes.byref(version)):
        return None
    return version.value // 1000, version.value % 1000 // 10
