"""The cache of attacked texts that took a model to make."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tasklab.cache import TextCache
from tasklab.models.devices import device, shard_size

_CPU_SHARD = 16


def cached_attack(
    settings: list[Any], texts: Sequence[str], attack: Callable[[list[str]], list[str]]
) -> list[str]:
    """`settings` must name the attack, and all that decides what becomes of a text."""
    arrays = TextCache("attacks", [settings, device().type], shard_size(_CPU_SHARD)).get(
        texts, lambda new: [np.frombuffer(text.encode(), np.uint8) for text in attack(new)]
    )
    return [array.tobytes().decode() for array in arrays]
