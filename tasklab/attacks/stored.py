"""Attacked texts that took a model to make, kept in the cache."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from tasklab.cache import TextCache
from tasklab.support.code import package_digest
from tasklab.support.compute import device

_SHARD = 16


def stored(
    module: str, settings: Any, texts: Sequence[str], attack: Callable[[list[str]], list[str]]
) -> list[str]:
    """`settings` and the code of `module` must be all that decides what becomes of a text."""
    identity = [settings, package_digest(module), version("transformers"), device().type]
    arrays = TextCache("attacks", identity, _SHARD).get(
        texts, lambda new: [np.frombuffer(text.encode(), np.uint8) for text in attack(new)]
    )
    return [array.tobytes().decode() for array in arrays]
