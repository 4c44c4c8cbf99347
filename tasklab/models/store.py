"""The models that are loaded for inference, in the form that runs fastest."""

import gc
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import torch
from torch import nn

from tasklab.errors import UserError, require
from tasklab.models import onednn
from tasklab.models.batches import is_out_of_memory
from tasklab.models.devices import device, reuse_freed_memory
from tasklab.models.hub import Snapshot
from tasklab.models.pretrained import class_layer, open_pretrained
from tasklab.util.settings import choice, setting

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
PRECISION = partial(
    setting,
    "auto",
    "`auto` is float32, or on [tensor cores](sweeps.md#precision) a quicker one.",
    choice("auto", *PRECISIONS),
    shown=True,
)
# Of each role: a pair of language models, or an encoder and an attack's model.
_KEPT = 2

Model = TypeVar("Model")
_loaded: dict[str, dict[Hashable, Any]] = defaultdict(dict)


def stored(identity: Hashable, load: Callable[[], Model], role: str = "other") -> Model:
    """What `load` returns. The two of its role that were used last stay in memory."""
    kept, key = _loaded[role], (identity, device())
    if key not in kept:
        if len(kept) >= _KEPT:
            del kept[next(iter(kept))]
            gc.collect()  # Before the next is loaded: a model's parts refer to each other.
        reuse_freed_memory()
        # Building a model draws random numbers, and a warm cache builds none.
        with torch.random.fork_rng(devices=[]):
            kept[key] = load()
    model: Model = kept.pop(key)
    kept[key] = model
    return model


def placed(model: Any, key: str, on: torch.device | None = None) -> Any:
    try:
        return model.to(on or device())
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"{key}: the model does not fit in the GPU's memory. Use a smaller one or "
            "precision=bfloat16. With trainer.devices=2, a pair of models takes a card each."
        ) from error


def frozen_model(
    auto_class: Any, model: Snapshot, key: str, precision: str | None = "float32"
) -> Any:
    """Without a `precision` it is a model that writes, which on a GPU keeps its own."""
    return stored(
        (auto_class, model, precision), lambda: load_model(auto_class, model, key, precision)
    )


def load_model(
    auto_class: Any,
    snapshot: Snapshot,
    key: str,
    precision: str | None,
    on: torch.device | None = None,
) -> Any:
    dtype, is_cpu = (
        torch.bfloat16 if precision == "bfloat16" else torch.float32,
        device().type == "cpu",
    )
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
        onednn.pack_linear_layers(model, dtype, _output_layer(model))
        return model.float()
    if dtype != torch.float32 and (output := _output_layer(model)) is not None:
        # It stays in float32: bfloat16 would tie many ranks, or many texts' scores.
        output.weight = nn.Parameter(output.weight, requires_grad=False)  # Unties it.
        output.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    onednn.use_fast_linear(model)
    return placed(model, key, on)


def _output_layer(model: Any) -> Any:
    is_classifier = "SequenceClassification" in type(model).__name__
    return class_layer(model) if is_classifier else model.get_output_embeddings()
