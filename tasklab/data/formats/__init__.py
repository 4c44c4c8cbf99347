"""Turning a file of rows, standard input or a hub dataset into records."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from pathlib import Path

from tasklab.data.formats.decoding import MAX_FILE_BYTES, decode, read_bytes
from tasklab.data.formats.documents import READERS
from tasklab.data.formats.in_memory import InMemory
from tasklab.data.formats.json_rows import read_json_rows
from tasklab.data.formats.records import Record, column_name, named_record, suffix_of
from tasklab.data.formats.streams import is_large, stream_records
from tasklab.data.formats.tables import read_delimited, read_workbook
from tasklab.errors import UserError, first_line, require

Parser = Callable[[bytes, str, Collection[str]], Iterator[Record]]

HUB_PREFIX = "hf:"
STANDARD_INPUT = "-"


def read_records(location: str | Path, headers: Collection[str]) -> Iterator[Record]:
    """`headers` are the column names by which a table's header is told from a title above it."""
    if isinstance(location, InMemory):
        return location.records(headers)
    if is_large(location, headers):
        return stream_records(location, headers)
    if str(location).startswith(HUB_PREFIX):
        return _hub_dataset(str(location))
    if location == STANDARD_INPUT:
        return _standard_input(headers)
    return parse_records(read_bytes(Path(os.path.expanduser(location))), str(location), headers)


def parse_records(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    require(
        suffix_of(name) in _PARSERS,
        f"{name}: the name does not show a format that can be read. Use a file of rows "
        f"({', '.join(_PARSERS)}), a document ({', '.join(READERS)}) or a folder of documents.",
    )
    return _PARSERS[suffix_of(name)](content, name, headers)


def is_row_file(name: str) -> bool:
    return suffix_of(name) in _PARSERS


def has_typed_values(location: str | Path) -> bool:
    """Whether the format tells the number 7 from the string "7"."""
    return suffix_of(str(location)) not in (".csv", ".tsv", ".xlsx")


def _standard_input(headers: Collection[str]) -> Iterator[Record]:
    """JSON rows or a table, if the first line shows that. Anything else is one text."""
    name, content = "standard input", sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    require(len(content) <= MAX_FILE_BYTES, f"{name} holds over {MAX_FILE_BYTES >> 30} GiB.")
    text = decode(content, name)
    if re.match(r'[\s\[]*\{\s*"', text):
        return read_json_rows(content, name, headers)
    cells = re.split(r"[,;\t|]", text.lstrip()[:1000].partition("\n")[0].strip())
    if "\n" in text.strip() and any(column_name(cell) in headers for cell in cells):
        return read_delimited(content, name, headers)
    return iter([(name, {"text": text})])


def _parquet(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        batches = parquet.ParquetFile(pa.BufferReader(content)).iter_batches(1024)
        for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            yield named_record(row.items(), f"{name}, row {number}", headers)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{name} is not a whole Parquet file ({first_line(error)}).") from error


def _hub_dataset(location: str) -> Iterator[Record]:
    import datasets

    name, *choices = location.removeprefix(HUB_PREFIX).split(":")
    require(
        len(choices) in (1, 2),
        f"{location}: write hf:NAME:SPLIT or hf:NAME:CONFIG:SPLIT, such as hf:{name}:train.",
    )
    try:
        rows = datasets.load_dataset(name, *choices[:-1], split=choices[-1])
    except Exception as error:  # Each of datasets' backends raises errors of its own.
        raise UserError(
            f"Cannot load {location} ({first_line(error)}). Check the name and the split, or "
            "save it as a file on a machine with internet."
        ) from error
    # Numbers alone would hide which class is human.
    classes = {
        key: dict(enumerate(feature.names))
        for key, feature in rows.features.items()
        if isinstance(feature, datasets.ClassLabel)
    }
    for number, row in enumerate(rows, 1):
        named = row | {key: names.get(row[key]) for key, names in classes.items()}
        yield named_record(named.items(), f"{location}, row {number}", ())


_PARSERS: dict[str, Parser] = {
    ".jsonl": read_json_rows,
    ".ndjson": read_json_rows,
    ".json": read_json_rows,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".parquet": _parquet,
    ".xlsx": read_workbook,
}
