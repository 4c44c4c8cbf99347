"""Matrix products by oneDNN. Each private call of torch's is here, and is tried before use."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Below this many input values, preparing a kernel costs more than it saves.
_FEWEST_VALUES = 32_768
# Only a hint for the choice of layout.
_TYPICAL_ROWS = 512


def is_quicker() -> bool:
    """torch sends float32 matrix products to MKL, which leaves AMD's AVX-512 unused.

    oneDNN uses it. On a processor without, MKL is about a tenth quicker.
    """
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return bool(has_both and torch.backends.cpu.get_cpu_capability() == "AVX512")


@cache
def is_usable(dtype: torch.dtype = torch.float32) -> bool:
    """False too if this torch lacks one of the calls, or if one gives other values."""
    if not is_quicker():
        return False
    values, weight = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3)
    try:
        products = PackedLinear(weight, None, dtype)(values), _convolved(values, weight, None)
        return all(torch.allclose(product, values @ weight.T) for product in products)
    except (AttributeError, RuntimeError, TypeError):
        return False


def linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, or where that is quicker a 1x1 convolution, which equals it."""
    suits = values.is_cpu and values.dtype == torch.float32 and values.numel() >= _FEWEST_VALUES
    if suits and not torch.is_autocast_enabled("cpu") and is_usable():
        return _convolved(values, weight, bias)
    return functional.linear(values, weight, bias)


def _convolved(values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    image = values.reshape(1, -1, 1, values.shape[-1]).permute(0, 3, 1, 2)
    kernel = weight[:, :, None, None]
    product = torch.mkldnn_convolution(image, kernel, bias, (0, 0), (1, 1), (1, 1), 1)
    return product.permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


class _FastLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def use_fast_linear(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = _FastLinear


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


def pack_linear_layers(model: Any, dtype: torch.dtype, output: nn.Module | None) -> None:
    """The `output` layer stays in float32."""
    from transformers.pytorch_utils import Conv1D

    for parent in [layer for layer in model.modules() if next(layer.children(), None) is not None]:
        for name, layer in parent.named_children():
            if type(layer) in (nn.Linear, Conv1D):
                weight = layer.weight.T if type(layer) is Conv1D else layer.weight
                layer_dtype = torch.float32 if layer is output else dtype
                setattr(parent, name, PackedLinear(weight, layer.bias, layer_dtype))
