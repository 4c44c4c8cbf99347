"""Loading a checkpoint that will not be trained, in the form that runs fastest."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tasklab.errors import require
from tasklab.models.devices import onednn_is_quicker, reuse_freed_memory
from tasklab.models.pretrained import open_pretrained

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
# Only a hint for oneDNN's choice of layout.
_TYPICAL_ROWS = 512


class PackedLinear(nn.Module):
    """A linear layer whose weights are laid out for oneDNN once, and not on every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        plain = weight.detach().to(dtype).contiguous()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(plain, _TYPICAL_ROWS)
        self.bias = None if bias is None else bias.detach().to(dtype)

    @property
    def weight(self) -> Tensor:
        """For the few architectures that multiply by it themselves."""
        return self.packed.to_dense().float()  # type: ignore[no-any-return]

    def forward(self, values: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            values.to(self.packed.dtype), self.packed, self.bias, "none", [], ""
        )
        return product.float()


def load_frozen(
    auto_class: Any, folder: Path, precision: str, device: torch.device, key: str
) -> Any:
    """A language model's output layer stays in float32: bfloat16 would tie many ranks."""
    dtype = PRECISIONS[precision]
    packs = device.type == "cpu" and _can_pack(dtype)
    # Building a model draws random numbers, and a warm cache builds none.
    with torch.random.fork_rng(devices=[]):
        model, loading = open_pretrained(
            auto_class, folder, key, dtype="auto" if packs else dtype, output_loading_info=True
        )
    # A bare encoder's pooler is often left out of its checkpoint, and its result is not used.
    missing = sorted(name for name in loading["missing_keys"] if not name.startswith("pooler."))
    require(
        not missing,
        f"{key}: the checkpoint lacks weights ({', '.join(missing[:3])}), which would be random. "
        "Name one that was trained for this use.",
    )
    model.eval().requires_grad_(False)
    output = model.get_output_embeddings()
    reuse_freed_memory()
    if not packs:
        if output is not None and dtype != torch.float32:
            output.weight = nn.Parameter(output.weight, requires_grad=False)  # Unties it.
            output.float().register_forward_pre_hook(lambda _, inputs: inputs[0].float())
        return model.to(device)
    for parent in [layer for layer in model.modules() if next(layer.children(), None) is not None]:
        for name, layer in parent.named_children():
            if (weight := _matrix_of(layer)) is not None:
                own_dtype = torch.float32 if layer is output else dtype
                setattr(parent, name, PackedLinear(weight, layer.bias, own_dtype))
    return model.float()


def _matrix_of(layer: Any) -> Any:
    from transformers.pytorch_utils import Conv1D

    if type(layer) is nn.Linear:
        return layer.weight
    return layer.weight.T if type(layer) is Conv1D else None


def _can_pack(dtype: torch.dtype) -> bool:
    return onednn_is_quicker() and (
        dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
