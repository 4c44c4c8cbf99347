"""The models that are loaded for inference, in the form that runs fastest."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import torch
from torch import nn

from tasklab.errors import require
from tasklab.models import onednn
from tasklab.models.devices import device, reuse_freed_memory
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import open_pretrained
from tasklab.util.settings import choice, setting

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
PRECISION = partial(
    setting, "float32", "bfloat16 is quicker on a GPU.", choice(*PRECISIONS), shown=True
)
# A pair of language models, an encoder and an attack's model.
_KEPT = 4

Model = TypeVar("Model")
_loaded: dict[Hashable, Any] = {}


def stored(identity: Hashable, load: Callable[[], Model]) -> Model:
    """What `load` returns. The few that were used last on this device stay in memory."""
    key = identity, device()
    if key not in _loaded:
        if len(_loaded) >= _KEPT:
            del _loaded[next(iter(_loaded))]
        reuse_freed_memory()
        # Building a model draws random numbers, and a warm cache builds none.
        with torch.random.fork_rng(devices=[]):
            _loaded[key] = load()
    model: Model = _loaded.pop(key)
    _loaded[key] = model
    return model


def frozen_model(
    auto_class: Any, model: Snapshot, key: str, precision: str | None = "float32"
) -> Any:
    """Without a `precision` it is a model that writes, which on a GPU keeps its own."""
    return stored(
        (auto_class, model, precision), lambda: load_model(auto_class, model, key, precision)
    )


def load_model(auto_class: Any, snapshot: Snapshot, key: str, precision: str | None) -> Any:
    dtype, is_cpu = PRECISIONS[precision or "float32"], device().type == "cpu"
    # Writing multiplies a few rows at a time, for which packed weights are slower.
    packs = precision is not None and is_cpu and onednn.is_usable(dtype)
    as_saved = packs or not (precision or is_cpu)
    model, loading = open_pretrained(
        auto_class,
        snapshot.folder,
        key,
        dtype="auto" if as_saved else dtype,
        output_loading_info=True,
    )
    # A bare encoder's pooler is often left out of its files, and its result is not used.
    missing = sorted(name for name in loading["missing_keys"] if not name.startswith("pooler."))
    require(
        not missing,
        f"{key}: the model lacks weights ({', '.join(missing[:3])}), which would be random. Name "
        "one that was trained for this use.",
    )
    model.eval().requires_grad_(False)
    if packs:
        onednn.pack_linear_layers(model, dtype)
        return model.float()
    if dtype != torch.float32 and (output := model.get_output_embeddings()) is not None:
        # A language model's output layer stays in float32: bfloat16 would tie many ranks.
        output.weight = nn.Parameter(output.weight, requires_grad=False)  # Unties it.
        output.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    onednn.use_fast_linear(model)
    return model.to(device())
