"""A component's settings: declaring them with meaning and limits, and storing them."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, field, fields, is_dataclass
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from tasklab.errors import UserError, first_line, require

_UNTAG: dict[str, Callable[[Any], Any]] = {"__tuple__": tuple, "__items__": dict, "__path__": Path}


class Rule(NamedTuple):
    words: str
    allows: Callable[[Any], object]

    @property
    def hint(self) -> str:
        """For a manual: the choices, if it has any."""
        choices = self.words.partition("one of ")[2]
        return f" Choices: {choices}." if choices else ""

    def check(self, key: str, value: object) -> None:
        require(self.allows(value), f"{key} must be {self.words}, not {value!r}.")


def whole(low: int = 1, high: int | None = None) -> Rule:
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    return Rule(f"a whole number {bounds}", lambda v: type(v) is int and low <= v <= (high or v))


def number(low: float, below: float = math.inf) -> Rule:
    bounds = f"of at least {low}" + (f" and below {below}" if below < math.inf else "")
    return Rule(f"a number {bounds}", lambda v: isinstance(v, int | float) and low <= v < below)


def choice(*choices: object) -> Rule:
    return Rule(f"one of {', '.join(map(str, choices))}", lambda value: value in choices)


def list_of(rule: Rule) -> Rule:
    words = f"a list, with each item {rule.words}"
    return Rule(words, lambda v: isinstance(v, list) and v and all(map(rule.allows, v)))


POSITIVE = Rule("a number above 0", lambda v: isinstance(v, int | float) and 0 < v < math.inf)
SHARE = Rule("a share, from 0 to 1", lambda v: isinstance(v, int | float) and 0 <= v <= 1)
TEXT = Rule("a name", lambda value: isinstance(value, str) and value)
FLAG = Rule("true or false", lambda value: value in (True, False))


def setting(default: Any, meaning: str, rule: Rule | None = None, *, shown: bool = False) -> Any:
    """A dataclass field, for docs/reference.md too. A run prints those that are `shown`."""
    metadata = {"meaning": meaning, "rule": rule, "shown": shown}
    if isinstance(default, list | dict):
        return field(default_factory=lambda: copy.deepcopy(default), metadata=metadata)
    return field(default=default, metadata=metadata)


def check_settings(owner: Any, prefix: str) -> None:
    """`prefix` is what the user types before a field's name, such as `head.` or `--`."""
    for declared in fields(owner) if is_dataclass(owner) else ():
        value, rule = getattr(owner, declared.name), declared.metadata.get("rule")
        is_unset = (
            "None" in str(declared.type) if value is None else value == [] == default_of(declared)
        )
        if rule and not is_unset:
            rule.check(
                prefix + (declared.name.replace("_", "-") if prefix == "--" else declared.name),
                value,
            )


def default_of(declared: Field[Any]) -> Any:
    return declared.default if declared.default_factory is MISSING else declared.default_factory()


def shown_settings(owner: Any) -> list[str]:
    return [f.name for f in fields(owner) if f.metadata.get("shown")] if is_dataclass(owner) else []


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


def import_object(path: str) -> Any:
    """A class or function, by the path that a setting gives."""
    module, _, name = str(path).rpartition(".")
    try:
        named = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot import {path} ({first_line(error)}). Write MODULE.NAME, and run from the "
            "folder that holds your module, or put that folder on PYTHONPATH."
        ) from error
    # A record may name anything that a trusted module has imported, such as `os.system`.
    home = str(getattr(named, "__module__", None))
    require(
        callable(named) and home.partition(".")[0] == module.partition(".")[0],
        f"{path} is not a class or function that is defined in {module}.",
    )
    return named
