"""What every format yields: a place, for messages, and its fields by name. Frames do too."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from functools import lru_cache
from pathlib import Path
from typing import Any

from tasklab.data.names import as_name
from tasklab.errors import UserError, require

Record = tuple[str, dict[str, Any]]


class BrokenCell:
    """Stands for a cell whose value is lost. That matters only in a column that is read."""

    def __init__(self, problem: str) -> None:
        self.problem = problem


def cell(fields: Mapping[str, Any], name: str) -> Any:
    value = fields.get(name)
    if isinstance(value, BrokenCell):
        raise UserError(value.problem)
    return None if isinstance(value, float) and math.isnan(value) else value


def value_in(fields: Mapping[str, Any], name: str) -> Any:
    """For a value other than the text: None if it is blank."""
    value = cell(fields, name) if name else None
    return None if isinstance(value, str) and not value.strip() else value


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


class InMemory(str):
    """As a string it is the name for messages, so it goes wherever a path does."""

    frame: Any

    @classmethod
    def or_path(cls, data: Any, name: str) -> str:
        if isinstance(data, str | os.PathLike):
            require_path(os.fspath(data))
            return os.fspath(data)
        import pandas as pd

        require(
            isinstance(data, Iterable) and not isinstance(data, Mapping | Set),
            f"{name} must be a path, a list of texts or of rows, a Series or a DataFrame.",
        )
        # Told by its module, since importing `datasets` takes seconds.
        if type(data).__module__.startswith("datasets.") and getattr(data, "features", None):
            data = with_class_names(data.with_format(None), data.features.to_dict())
        if isinstance(data, pd.Series):
            data = data.to_frame("text")
        elif not isinstance(data, pd.DataFrame):
            rows = [row if isinstance(row, Mapping) else {"text": row} for row in data]
            data = pd.DataFrame(rows, dtype=object)
        made = cls(name)
        made.frame = data
        return made

    def records(self, headers: Collection[str]) -> Iterator[Record]:
        cells = self.frame.astype(object).where(self.frame.notna(), None)
        if self._id_column() is None:
            cells = cells.assign(id=self._own_ids())
        for number, values in enumerate(cells.itertuples(index=False, name=None)):
            plain = (value.tolist() if hasattr(value, "tolist") else value for value in values)
            yield named_record(cells.columns, plain, f"{self}, row {number}", headers)

    def _id_column(self) -> Any:
        return next((name for name in self.frame.columns if column_name(name) == "id"), None)

    def _own_ids(self) -> list[int | str]:
        """The index, if it can serve as ids, and otherwise positions."""
        index = self.frame.index.tolist()
        is_plain = all(type(key) is int or (type(key) is str and key.strip()) for key in index)
        is_distinct = is_plain and len(set(map(as_name, index))) == len(index)
        return list(index if is_distinct else range(len(index)))
