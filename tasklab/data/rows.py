"""A split as a `datasets.Dataset`, and quick access to its columns."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tasklab.text.duplicates import Sketches
from tasklab.text.prose import NO_MARKUP, Markup
from tasklab.util.hashing import digest, keys_digest, text_key, texts_digest

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset
else:
    Dataset = Any  # For annotations. Importing it takes a second.

SLICE = "slice:"


class Claim(NamedTuple):
    """What a column other than the label says of who wrote a row."""

    column: str
    value: object
    is_machine: bool


@dataclass(slots=True)
class Row:
    id: int | str
    text: str
    label: Any = None
    """A class's position, or a word's. In a `RowFile` it is still as the file has it."""
    model: str | None = None
    source: str | None = None
    group: str | None = None
    where: str = ""
    """The file and line, for messages."""
    position: int | None = None
    """Of its record in the file, from 0."""
    extras: dict[str, str | None] = field(default_factory=dict)
    """Further columns, such as `attack`, by which scores are broken down."""
    claims: tuple[Claim, ...] = ()
    spans: list[list[int]] | None = None
    """In a mixed text: where each of the machine's passages starts and ends, in characters."""
    markup: Markup = NO_MARKUP


def units_among(rows: Sequence[Row]) -> np.ndarray:
    """Number the sets of rows that must stay together."""
    return Sketches.of([row.text for row in rows]).units([row.group for row in rows])


def sketches_of(rows: Dataset) -> Sketches:
    signatures = np.frombuffer(b"".join(column(rows, "signature")), np.uint8)
    return Sketches(column(rows, "duplicate_key"), signatures.reshape(len(rows), -1))


def to_dataset(rows: Sequence[Row]) -> Dataset:
    import pyarrow as pa

    sketches = Sketches.of([row.text for row in rows])
    groups = _names(row.group for row in rows)
    columns = {
        # A column has one type, and one file's ids may have two.
        "id": pa.array([str(row.id) for row in rows], pa.string()),
        "id_is_number": pa.array([isinstance(row.id, int) for row in rows]),
        "position": pa.array([row.position for row in rows], pa.int64()),
        "text": pa.array([row.text for row in rows], pa.large_string()),
        "text_key": pa.array([text_key(row.text) for row in rows], pa.binary()),
        "words": pa.array([len(row.text.split()) for row in rows], pa.int64()),
        "label": pa.array([row.label for row in rows], pa.int64()),
        "model": pa.array(_names(row.model for row in rows), pa.string()),
        "source": pa.array(_names(row.source for row in rows), pa.string()),
        "group": pa.array(groups, pa.string()),
        "duplicate_key": pa.array(sketches.keys, pa.binary()),
        "signature": pa.array(map(np.ndarray.tobytes, sketches.signatures), pa.binary()),
        "unit": pa.array(sketches.units(groups)),
    }
    for name in dict.fromkeys(name for row in rows for name in row.extras):
        columns[SLICE + name] = pa.array([row.extras.get(name) for row in rows], pa.string())
    if any(row.spans is not None for row in rows):
        columns["spans"] = pa.array([row.spans for row in rows], pa.list_(pa.list_(pa.int64())))
    return _wrap(pa.table(columns))


def write_dataset(rows: Dataset, path: Path) -> None:
    import pyarrow as pa

    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, _table(rows).schema) as writer:
        writer.write_table(_table(rows))


def read_dataset(path: Path) -> Dataset:
    """Into memory: a mapped file that another node removes would kill the job."""
    import pyarrow as pa

    with pa.OSFile(str(path)) as file:
        return _wrap(pa.ipc.open_file(file).read_all())


def _names(values: Iterable[object]) -> list[str | None]:
    return [None if value is None else str(value) for value in values]


def _wrap(table: pa.Table) -> Dataset:
    from datasets import Dataset

    # Without a fingerprint, datasets hashes the whole table to make one.
    return Dataset(table.replace_schema_metadata(), fingerprint=uuid.uuid4().hex)


def _table(rows: Dataset) -> pa.Table:
    # `with_format` copies the dataset's metadata, which in a small run outweighs the fitting.
    is_plain = getattr(rows, "_indices", True) is None
    return rows.data.table if is_plain else rows.with_format("arrow")[:]


def column(rows: Dataset, name: str) -> list[Any]:
    return list(_table(rows)[name].to_pylist())


def spans_of(rows: Dataset) -> list[list[list[int]] | None]:
    """Each row's `spans`. Only a split with mixed texts has that column."""
    return column(rows, "spans") if "spans" in rows.column_names else [None] * len(rows)


def numbers(rows: Dataset, name: str) -> np.ndarray:
    return np.array(_table(rows)[name].to_numpy())


def ids_of(rows: Dataset) -> list[int | str]:
    """The ids, with the type that they came with."""
    pairs = zip(column(rows, "id"), column(rows, "id_is_number"), strict=True)
    return [int(row_id) if is_number else row_id for row_id, is_number in pairs]


def content_hash(rows: Dataset) -> str:
    fields = [column(rows, field) for field in ("label", "model", "source", "group")]
    fields += [
        column(rows, name) for name in rows.column_names if name.startswith((SLICE, "spans"))
    ]
    return digest([ids_of(rows), digest_of_texts(rows), fields])


def digest_of_texts(rows: Dataset) -> str:
    if "text_key" in rows.column_names:
        return keys_digest(column(rows, "text_key"))
    return texts_digest(column(rows, "text"))


def is_labelled(rows: Dataset) -> bool:
    return bool(_table(rows)["label"].null_count == 0)


def take(rows: Dataset, positions: np.ndarray) -> Dataset:
    """Like `Dataset.select`, but reading a column afterwards is not row by row."""
    return _wrap(_table(rows).take(positions))


def with_column(rows: Dataset, name: str, values: Sequence[Any] | np.ndarray) -> Dataset:
    import pyarrow as pa

    table = _table(rows)
    if name == "text":
        table = table.drop_columns([n for n in ("text_key", "words") if n in table.column_names])
    position = table.column_names.index(name)
    return _wrap(table.set_column(position, name, pa.array(values, table[name].type)))
