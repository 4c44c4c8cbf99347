"""What a paper's appendix gives: the libraries, the machine, and the size of the detector."""

import math
import platform
import re
from pathlib import Path

from msgspec import Struct
from safetensors import safe_open

from tasklab.cache import library_version
from tasklab.models.hub import fetch_model, fetched_model, local_files
from tasklab.util.files import read_json

_CPU_INFO = Path("/proc/cpuinfo")
_LIBRARIES = (
    *("tasklab", "torch", "pytorch-lightning", "transformers", "sentence-transformers"),
    *("datasets", "gensim", "scikit-learn", "numpy", "hydra-core"),
)


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {n: library_version(n) for n in _LIBRARIES}


class Hardware(Struct):
    cpu: str
    cores: int
    """The logical cores that the process may use, which under Slurm are those of its job."""
    memory_gib: float
    """Of the whole machine."""
    gpus: list[str]
    """The model of each that was used."""


def describe_hardware(uses_gpu: bool) -> Hardware:
    """`uses_gpu` is the detector's. Without it, torch is not imported."""
    import joblib
    import psutil

    gpus = []
    if uses_gpu:
        from tasklab.models.devices import device_name, devices

        gpus = [device_name(device) for device in devices() if device.type != "cpu"]
    # On Linux, `platform.processor` gives only the architecture.
    listed = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    names = re.findall(r"(?m)^model name\s*: (.+)", listed)
    cpu = names[0] if names else platform.processor() or platform.machine()
    memory = round(psutil.virtual_memory().total / 2**30, 1)
    return Hardware(cpu, joblib.cpu_count(), memory, gpus)


class Parameters(Struct):
    frozen: int
    """Of the pretrained models that it runs unchanged, each counted once."""
    fitted: int | None
    """The values in the tensors that it saves. None if it saves none, as for trees."""


def count_parameters(detector: Path) -> Parameters | None:
    """Of a saved detector that this run has opened. None if a part is the user's, and unknown."""
    if any(read_json(part)["kind"] == "user" for part in detector.rglob("component.json")):
        return None
    copies = [folder for folder in detector.rglob("model") if folder.is_dir()]
    models = [fetch_model(str(folder), None, "model") for folder in copies]
    models += [fetched_model(read_json(note)["revision"]) for note in detector.rglob("hub.json")]
    folders = {model.revision: model.folder for model in models}.values()
    frozen = [folder / file for folder in folders for file in local_files(folder)]
    own = [file for file in detector.rglob("*.safetensors") if not {*copies} & {*file.parents}]
    return Parameters(sum(map(_floats_in, frozen)), sum(map(_floats_in, own)) or None)


def _floats_in(file: Path) -> int:
    if file.suffix == ".bin":
        import torch

        tensors = torch.load(file, "cpu", weights_only=True).values()
        # Tied weights share their memory.
        return sum({t.data_ptr(): t.numel() for t in tensors if t.is_floating_point()}.values())
    if file.suffix != ".safetensors":
        return 0
    with safe_open(file, "numpy") as opened:
        tensors = map(opened.get_slice, opened.keys())
        return sum(math.prod(one.get_shape()) for one in tensors if "F" in one.get_dtype())
