"""The commands. Each is a dataclass with a `main`, and its fields are its arguments and options.

The command line's parser and the keywords of the Python functions both follow from those fields.
"""

from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

_LISTS = {list, Sequence}


def option(meaning: str, default: Any = MISSING, **parsing: Any) -> Any:
    """For what `setting` cannot declare. `parsing` goes to argparse."""
    return field(default=default, metadata={"parsing": {"help": meaning, **parsing}})


def argument(metavar: str, meaning: str, default: Any = MISSING, **parsing: Any) -> Any:
    return option(meaning, default, metavar=metavar, is_positional=True, **parsing)


def fields_of(command: Any) -> Iterator[Field[Any]]:
    """A field that is itself a dataclass stands for its own fields."""
    for declared in fields(command):
        yield from fields_of(declared.type) if is_dataclass(declared.type) else [declared]


def type_of(declared: Field[Any]) -> Any:
    """That of its value, or of each of its values."""
    return next(iter(get_args(declared.type)), declared.type)


def build(command: Any, given: Mapping[str, Any]) -> Any:
    """One value may stand for a list of one. A field called `given` gets the names of those set."""
    given = {name: value for name, value in given.items() if value is not None}
    values: dict[str, Any] = {}
    for declared in fields(command):
        name, value = declared.name, given.get(declared.name)
        is_single = isinstance(value, str) or not isinstance(value, Iterable)
        if is_dataclass(declared.type):
            values[name] = build(declared.type, given)
        elif name == "given":
            values[name] = set(given)
        elif value is None:
            continue
        elif is_single and {*map(get_origin, (declared.type, *get_args(declared.type)))} & _LISTS:
            values[name] = [value]
        else:
            values[name] = Path(value) if type_of(declared) is Path and is_single else value
    return command(**values)


def key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (equals and value):
        raise ArgumentTypeError(f"write it as text=NAME, not {text!r}")
    return key.strip(), value
