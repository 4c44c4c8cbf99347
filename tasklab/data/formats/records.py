"""What every format yields: a place, for messages, and its fields by name."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from tasklab.errors import UserError

Record = tuple[str, dict[str, Any]]


class BrokenCell:
    """Stands for a cell whose value is lost. That matters only in a column that is read."""

    def __init__(self, problem: str) -> None:
        self.problem = problem


def column_name(name: object) -> str:
    """A header as it is matched: `Human Text ` is `human_text`."""
    return "_".join(str(name).casefold().strip(' "').split())


def suffix_of(name: str) -> str:
    return Path(name.casefold().removesuffix(".gz")).suffix


def named_record(pairs: Iterable[tuple[Any, Any]], where: str, headers: Collection[str]) -> Record:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = column_name(key)
        if name in fields and name in headers:
            raise UserError(f"{where}: two columns are named {name!r}. Rename or remove one.")
        fields[name] = value
    return where, fields
