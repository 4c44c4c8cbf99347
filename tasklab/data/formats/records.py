"""What every format yields: a place, for messages, and its fields by name."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from tasklab.errors import require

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


def require_path(location: str | Path) -> None:
    """From Python, a text is easily passed where a file's name belongs."""
    name = os.fspath(location).encode(errors="replace")
    is_short = len(name) < 4096 and all(len(part) < 256 for part in name.split(b"/"))
    require(
        is_short and not any(mark in name for mark in b"\n\r\0"),
        f"{os.fspath(location)[:40]!r}... cannot be a path. To pass texts, put them in a list.",
    )


def named_record(
    keys: Iterable[Any], values: Iterable[Any], where: str, headers: Collection[str]
) -> Record:
    names = _column_names(tuple(keys))
    fields = dict(zip(names, values, strict=False))
    for name in headers if len(fields) < len(names) else ():
        require(
            names.count(name) < 2, f"{where}: two columns are named {name!r}. Rename or remove one."
        )
    return where, fields


@lru_cache(maxsize=256)
def _column_names(keys: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(map(column_name, keys))


def with_class_names(
    rows: Iterable[dict[str, Any]], features: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Numbers alone would hide which class is human. `features` are a dataset's, as JSON."""
    classes = {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    for row in rows:
        yield row | {key: names.get(row[key]) for key, names in classes.items() if key in row}
