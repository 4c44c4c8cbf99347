"""Settings as JSON."""

from collections.abc import Callable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

_UNTAG: dict[str, Callable[[Any], Any]] = {"__tuple__": tuple, "__items__": dict, "__path__": Path}


def tagged(value: Any) -> Any:
    """With a tag on whatever JSON alone would give back as another type."""
    if isinstance(value, PathLike):
        return {"__path__": fspath(value)}
    if isinstance(value, tuple):
        return {"__tuple__": [tagged(item) for item in value]}
    if isinstance(value, list):
        return [tagged(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if all(isinstance(key, str) and key not in _UNTAG for key in value):
        return {key: tagged(item) for key, item in value.items()}
    return {"__items__": [[tagged(key), tagged(item)] for key, item in value.items()]}


def from_tagged(value: Any) -> Any:
    if isinstance(value, list):
        return [from_tagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    for tag in value.keys() & _UNTAG.keys():
        return _UNTAG[tag](from_tagged(value[tag]))
    return {key: from_tagged(item) for key, item in value.items()}


def whole_numbers(value: Any) -> Any:
    """With 1.0 written as 1, so that both give one hash."""
    if isinstance(value, list):
        return [whole_numbers(item) for item in value]
    if isinstance(value, dict):
        return {key: whole_numbers(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value
