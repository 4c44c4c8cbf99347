"""Turning a file of rows, a folder of them, standard input or a hub dataset into records."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from tasklab.data.formats.documents import (
    MAX_FILE_BYTES,
    READERS,
    as_text,
    decode,
    files_in,
    opened,
)
from tasklab.data.formats.records import (
    InMemory,
    Record,
    column_name,
    named_record,
    require_path,
    suffix_of,
    with_class_names,
)
from tasklab.data.formats.tables import read_delimited, read_json_rows, read_workbook
from tasklab.errors import UserError, first_line, require

Parser = Callable[[IO[bytes], str, Collection[str]], Iterator[Record]]

HUB_PREFIX = "hf:"
STANDARD_INPUT = "-"


def read_records(location: str | Path, headers: Collection[str]) -> Iterator[Record]:
    """Read as they are asked for, and from the start at each call.

    `headers` are the column names by which a table's header is told from a title above it.
    """
    require_path(location)
    if isinstance(location, InMemory):
        return location.records(headers)
    if str(location).startswith(HUB_PREFIX):
        return _hub_dataset(str(location))
    if location == STANDARD_INPUT:
        return _standard_input(headers)
    path = Path(os.path.expanduser(location))
    return _parts(path, headers) if os.path.isdir(path) else _file(path, str(location), headers)


def parse_records(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    return _parser(name)(io.BytesIO(content), name, headers)


def is_row_file(name: str) -> bool:
    return suffix_of(name) in _PARSERS


def is_table(path: str | Path, headers: Collection[str]) -> bool:
    """Whether it is a .txt that holds rows, as Excel's "Unicode Text" does, and no document."""
    if suffix_of(str(path)) != ".txt":
        return False
    with opened(Path(os.path.expanduser(path))) as file, as_text(file, str(path)) as text:
        cells = text.readline(10_000).strip().split("\t")
    return len(cells) > 1 and any(column_name(cell) in headers for cell in cells)


def row_files_in(folder: Path) -> list[Path]:
    """At any depth, with part 2 before part 10."""

    def padded(path: Path) -> str:
        return re.sub(r"\d+", lambda number: number.group().zfill(20), str(path))

    return sorted((path for path in files_in(folder) if is_row_file(path.name)), key=padded)


def has_typed_values(location: str | Path) -> bool:
    """Whether the format tells the number 7 from the string "7"."""
    path = os.path.expanduser(location)
    is_folder = not isinstance(location, InMemory) and os.path.isdir(path)
    files = row_files_in(Path(path)) if is_folder else [path]
    return all(suffix_of(str(file)) not in (".csv", ".tsv", ".txt", ".xlsx") for file in files)


def _parser(name: str) -> Parser:
    if suffix_of(name) == ".txt":
        return read_delimited
    require(
        is_row_file(name),
        f"{name}: the name does not show a format that can be read. Use a file of rows "
        f"({', '.join(_PARSERS)}), a document ({', '.join(READERS)}) or a folder of documents.",
    )
    return _PARSERS[suffix_of(name)]


def _file(path: Path, name: str, headers: Collection[str]) -> Iterator[Record]:
    with opened(path) as file:
        yield from _parser(name)(file, name, headers)


def _parts(folder: Path, headers: Collection[str]) -> Iterator[Record]:
    parts = row_files_in(folder)
    suffixes = sorted({suffix_of(part.name) for part in parts})
    require(
        len(suffixes) < 2,
        f"The folder {folder} holds files of several formats ({', '.join(suffixes)}), which are "
        "not the parts of one table. Name the files.",
    )
    for part in parts:
        # A partitioned table keeps a column in its folders' names, as in `label=1/`.
        names = (name.partition("=") for name in part.relative_to(folder).parent.parts)
        shared = {column_name(key): unquote(value) for key, _, value in names if value}
        for where, fields in _file(part, str(part), headers):
            yield where, shared | fields


@lru_cache(maxsize=1)
def _content_of(stream: IO[bytes]) -> bytes:
    """A pipe can be read only once."""
    return stream.read(MAX_FILE_BYTES + 1)


def _standard_input(headers: Collection[str]) -> Iterator[Record]:
    """JSON rows or a table, if the first line shows that. Anything else is one text."""
    name, content = "standard input", _content_of(sys.stdin.buffer)
    require(len(content) <= MAX_FILE_BYTES, f"{name} holds over {MAX_FILE_BYTES >> 30} GiB.")
    text = decode(content, name)
    if re.match(r'[\s\[]*\{\s*"', text):
        return read_json_rows(io.BytesIO(content), name, headers)
    cells = re.split(r"[,;\t|]", text.lstrip()[:1000].partition("\n")[0].strip())
    if "\n" in text.strip() and any(column_name(cell) in headers for cell in cells):
        return read_delimited(io.BytesIO(content), name, headers)
    return iter([(name, {"text": text})])


def _parquet(file: IO[bytes], name: str, headers: Collection[str]) -> Iterator[Record]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(file, pre_buffer=False)
        schema = table.schema_arrow
        named_record(schema.names, schema.names, name, headers)  # Refuses two of one name.
        declared = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        features = declared.get("info", {}).get("features") or {}
        batches = table.iter_batches(1024, use_threads=False)
        rows = with_class_names(chain.from_iterable(b.to_pylist() for b in batches), features)
        for number, row in enumerate(rows, 1):
            yield named_record(row, row.values(), f"{name}, row {number}", headers)
    except (pa.ArrowException, OSError, ValueError) as error:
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
    for number, row in enumerate(with_class_names(rows, rows.features.to_dict()), 1):
        yield named_record(row, row.values(), f"{location}, row {number}", ())


_PARSERS: dict[str, Parser] = {
    ".jsonl": read_json_rows,
    ".ndjson": read_json_rows,
    ".json": read_json_rows,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".parquet": _parquet,
    ".xlsx": read_workbook,
}
