"""A split as a `datasets.Dataset`, and quick access to its columns."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tasklab.normalise import normalise
from tasklab.support.hashing import text_key

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset


@dataclass(slots=True)
class Row:
    id: int | str
    text: str
    label: Any = None
    """As the file has it, until `labels.encode_labels` makes it a class's position."""
    model: str | None = None
    source: str | None = None
    group: str | None = None
    where: str = ""
    """The file and line, for messages."""
    extras: dict[str, Any] | None = None
    """Further columns that were asked for. A blank one is None."""


def duplicate_key(text: str) -> bytes:
    """Equal for texts that differ only in letter case, or in what normalisation evens out."""
    return text_key(normalise(text).casefold())


def units_of(keys: Sequence[bytes], groups: Sequence[str | None]) -> np.ndarray:
    """Number the sets of rows that must stay together: duplicates, groups, and chains of both."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_row: dict[bytes | str, int] = {}
    links = [
        (row, first_row.setdefault(tie, row))
        for row, ties in enumerate(zip(keys, groups, strict=True))
        for tie in ties
        if tie is not None
    ]
    graph = coo_array((np.ones(len(links)), np.array(links).T), shape=(len(keys), len(keys)))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def units_among(rows: Sequence[Row]) -> np.ndarray:
    return units_of([duplicate_key(row.text) for row in rows], [row.group for row in rows])


def to_dataset(rows: Sequence[Row]) -> Dataset:
    import pyarrow as pa

    keys = [duplicate_key(row.text) for row in rows]
    groups = _names(row.group for row in rows)
    columns = {
        # A column has one type, and one file's ids may have two.
        "id": pa.array([str(row.id) for row in rows], pa.string()),
        "id_is_number": pa.array([isinstance(row.id, int) for row in rows]),
        "text": pa.array([row.text for row in rows], pa.large_string()),
        "label": pa.array([row.label for row in rows], pa.int64()),
        "model": pa.array(_names(row.model for row in rows), pa.string()),
        "source": pa.array(_names(row.source for row in rows), pa.string()),
        "group": pa.array(groups, pa.string()),
        "duplicate_key": pa.array(keys, pa.binary()),
        "unit": pa.array(units_of(keys, groups)),
    }
    return _wrap(pa.table(columns))


def _names(values: Iterable[object]) -> list[str | None]:
    return [None if value is None else str(value) for value in values]


def _wrap(table: pa.Table) -> Dataset:
    from datasets import Dataset

    # Without a fingerprint, datasets hashes the whole table to make one.
    return Dataset(table.replace_schema_metadata(), fingerprint=uuid.uuid4().hex)


def _table(rows: Dataset) -> pa.Table:
    return rows.with_format("arrow")[:]


def column(rows: Dataset, name: str) -> list[Any]:
    return list(_table(rows)[name].to_pylist())


def numbers(rows: Dataset, name: str) -> np.ndarray:
    return np.array(_table(rows)[name].to_numpy())


def ids_of(rows: Dataset) -> list[int | str]:
    """The ids, with the type that they came with."""
    pairs = zip(column(rows, "id"), column(rows, "id_is_number"), strict=True)
    return [int(row_id) if is_number else row_id for row_id, is_number in pairs]


def is_labelled(rows: Dataset) -> bool:
    return bool(_table(rows)["label"].null_count == 0)


def take(rows: Dataset, positions: np.ndarray) -> Dataset:
    """Like `Dataset.select`, but reading a column afterwards is not row by row."""
    return _wrap(_table(rows).take(positions))


def with_column(rows: Dataset, name: str, values: Sequence[Any] | np.ndarray) -> Dataset:
    import pyarrow as pa

    table = _table(rows)
    position = table.column_names.index(name)
    return _wrap(table.set_column(position, name, pa.array(values, table[name].type)))
