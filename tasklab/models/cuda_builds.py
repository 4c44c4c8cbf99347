"""When the installed build of torch cannot use the machine's GPU. torch says nothing of it."""

import ctypes
import os
from functools import cache

import torch

from tasklab.errors import UserError, require
from tasklab.util.console import say

# It runs on every CUDA 12 driver and later ones, and still has kernels for the V100.
_WIDEST_BUILD = "cu126"
_ADVICE = (
    f"Install torch's {_WIDEST_BUILD} build: `make install TORCH={_WIDEST_BUILD}` in a clone. "
    "To use the CPU, add trainer.accelerator=cpu, or set CUDA_VISIBLE_DEVICES to nothing."
)


def explain_unseen_gpu() -> None:
    """Refuse a job that holds a GPU, and would spend days on its few cores. Elsewhere, say so."""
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
