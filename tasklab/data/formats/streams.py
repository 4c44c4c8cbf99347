"""Files of rows that are too large to hold, read one block at a time. They must be in UTF-8."""

import csv
import gzip
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

from tasklab.data.formats.decoding import MAX_LINE_CHARACTERS
from tasklab.data.formats.records import Record, column_name, named_record, suffix_of
from tasklab.errors import UserError, first_line, require

LARGE_BYTES = 256 << 20
# Text shrinks to about a quarter.
_PACKED = 4
_BLOCK_BYTES = 16 << 20
_ADVICE = "A file this large must be whole, in UTF-8, with a row on each line or under one header."


def is_large(location: str | Path, headers: Collection[str]) -> bool:
    """And plain enough to stream: a table with a title above it, or a JSON array, is read whole."""
    path, suffix = Path(os.path.expanduser(location)), suffix_of(str(location))
    is_packed = path.suffix.casefold() in (".gz", ".parquet")
    if not path.is_file() or path.stat().st_size * (_PACKED if is_packed else 1) < LARGE_BYTES:
        return False
    if suffix in (".csv", ".tsv"):
        return any(column_name(name) in headers for name in _header(path)[1])
    first = _first_line(path).strip()
    return suffix == ".parquet" or (
        suffix.endswith(("json", "jsonl")) and first[:1] + first[-1:] == "{}"
    )


def stream_records(location: str | Path, headers: Collection[str]) -> Iterator[Record]:
    import pyarrow as pa

    path, suffix = Path(os.path.expanduser(location)), suffix_of(str(location))
    number = 0
    try:
        if suffix in (".csv", ".tsv", ".parquet"):
            for batch in _batches(path, suffix):
                names = list(named_record(dict.fromkeys(batch.schema.names).items(), "", ())[1])
                require(len(names) == batch.num_columns, f"{location}: two columns have one name.")
                for values in zip(*(column.to_pylist() for column in batch), strict=True):
                    number += 1
                    yield f"{location}, row {number}", dict(zip(names, values, strict=True))
            return
        with _open(path) as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                if line.strip():
                    fields = json.loads(line).items()
                    yield named_record(fields, f"{location}, line {number + 1}", headers)
                number += 1
    except (pa.ArrowException, ValueError, AttributeError, EOFError, gzip.BadGzipFile) as error:
        raise UserError(
            f"{location}, after row {number:,}: {first_line(error)}. {_ADVICE}"
        ) from error


def _batches(path: Path, suffix: str) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv
    from pyarrow import parquet

    if suffix == ".parquet":
        yield from parquet.ParquetFile(path, pre_buffer=False).iter_batches(1024)
        return
    delimiter, names = _header(path)
    with _open(path) as file:
        yield from arrow_csv.open_csv(
            file,
            arrow_csv.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            # Left to guess, Arrow would read the id 007 as a number.
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )


def _open(path: Path) -> IO[bytes]:
    opener: Any = gzip.open if path.suffix.casefold() == ".gz" else open
    return opener(path, "rb")  # type: ignore[no-any-return]


def _first_line(path: Path) -> str:
    try:
        with _open(path) as file:
            return file.readline(MAX_LINE_CHARACTERS).decode("utf-8-sig")
    except (ValueError, EOFError, OSError):
        return ""


def _header(path: Path) -> tuple[str, list[str]]:
    line = _first_line(path)[:10_000].splitlines()[:1]
    read = ((mark, next(csv.reader(line, delimiter=mark), [])) for mark in ",;\t|")
    return max(read, key=lambda pair: len(pair[1]))
