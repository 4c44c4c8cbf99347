"""An accelerator that holds real values on the CPU, and refuses what a GPU refuses.

It has two cards and no float64. Registering it changes torch for the whole process.
"""

import torch
from pytorch_lightning.accelerators import Accelerator, AcceleratorRegistry
from pytorch_lightning.strategies import SingleDeviceStrategy
from pytorch_lightning.trainer.connectors.accelerator_connector import _AcceleratorConnector
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

NAME = "card"
aten = torch.ops.aten
waits = []
"""Each operation at which the CPU would have waited for a GPU."""
_generator_is_on_card = {}
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_SIZED_BY_VALUES = (aten._local_scalar_dense, aten.nonzero, aten.equal, aten.is_nonzero, aten.item)


class Backend(backend_registration._DummyBackendModule):
    def device_count(self):
        return 2

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def get_rng_state(self, _=None):
        return torch.get_rng_state()

    def set_rng_state(self, *_):
        pass


backend_registration._setup_privateuseone_for_python_backend(NAME, Backend())
CARDS = [torch.device(NAME, index) for index in range(2)]


class Generator(torch.Generator):
    """`torch.Generator`, which also takes a card."""

    def __new__(cls, device="cpu"):
        made = super().__new__(cls)
        _generator_is_on_card[made._cdata] = torch.device(device).type == NAME
        return made

    def __init__(self, device="cpu"):
        pass


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held, device):
        if held.dtype == torch.float64:
            raise TypeError("the card has no float64")
        with torch.inference_mode(False):
            made = torch.Tensor._make_wrapper_subclass(
                cls, held.shape, held.stride(), held.storage_offset(), None, held.dtype,
                device=torch.device(NAME, device.index or 0),
            )  # fmt: skip
        made.held = held
        return made

    def __tensor_flatten__(self):
        return ["held"], self.device

    @staticmethod
    def __tensor_unflatten__(inner, device, *_):
        return OnCard(inner["held"], device)

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnCard({self.held})"

    @classmethod
    def __torch_dispatch__(cls, operation, _, args=(), kwargs=None):
        return _run(operation, args, kwargs or {})


def _run(operation, args, kwargs):
    name = operation.overloadpacket
    if name in (aten.to, aten.type_as) or operation.has_kernel_for_dispatch_key(
        "CompositeImplicitAutograd"
    ):
        return operation.decompose(*args, **kwargs)
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    places = {tensor.device for tensor in tensors if tensor.ndim or not tensor.is_cpu}
    target = kwargs.get("device") or next(t.device for t in tensors if not t.is_cpu)
    if name in (aten._to_copy, aten.copy_):
        is_hasty = kwargs.get("non_blocking") or args[2:] == (True,)
        if "cpu" in {place.type for place in (*places, target)} and not is_hasty:
            waits.append("copy")
    elif len(places) > 1:
        if name not in _INDEXING or args[0].is_cpu or len(places - {torch.device("cpu")}) > 1:
            raise RuntimeError(f"{operation} got tensors on {sorted(map(str, places))}")
        waits.append("index from the CPU")
    if name in _SIZED_BY_VALUES or (name in _INDEXING and tensors[1].dtype == torch.bool):
        waits.append(str(name))
    if kwargs.get("generator") and not _generator_is_on_card.get(kwargs["generator"]._cdata):
        raise RuntimeError(f"{operation} got a generator of the CPU")
    on_cpu = kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {})
    plain, plain_kwargs = tree_map(lambda v: v.held if isinstance(v, OnCard) else v, (args, on_cpu))
    with torch.inference_mode(False), torch.no_grad():
        result = operation(*plain, **plain_kwargs)
    if target.type == "cpu" or (name is aten.copy_ and args[0].is_cpu):
        return result
    wrapped = tree_map(lambda v: OnCard(v, target) if isinstance(v, torch.Tensor) else v, result)
    return return_and_correct_aliasing(operation, args, kwargs, wrapped)


_library = torch.library.Library("aten", "IMPL")
for _factory in (aten.empty.memory_format, aten.empty_strided.default):
    _library.impl(_factory, lambda *a, op=_factory, **k: _run(op, a, k), "PrivateUse1")
_library.impl(aten._copy_from.default, lambda source, to, *_: _copy(source, to), "PrivateUse1")


def _copy(source, to):
    """`torch.tensor(..., device=card)` comes this way."""
    waits.append("copy")
    getattr(to, "held", to).copy_(getattr(source, "held", source))
    return to


class CardAccelerator(Accelerator):
    def setup_device(self, device):
        pass

    def teardown(self):
        pass

    parse_devices = staticmethod(lambda devices: devices)
    get_parallel_devices = staticmethod(lambda devices: CARDS[:1])
    auto_device_count = staticmethod(lambda: 1)
    is_available = staticmethod(lambda: True)
    name = staticmethod(lambda: NAME)


AcceleratorRegistry.register(NAME, CardAccelerator)
# For an accelerator that it does not know, Lightning would choose the CPU.
_AcceleratorConnector._choose_strategy = lambda self: SingleDeviceStrategy(
    CARDS[0] if self._accelerator_flag == NAME else "cpu"
)
