"""Turning a file, a folder or a hub dataset into records: a place and its named fields."""

import gzip
import io
import zlib
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from pathlib import Path

from tasklab.data.formats.decoding import MAX_FILE_BYTES, decode
from tasklab.data.formats.json_rows import read_json_rows
from tasklab.data.formats.records import Record, named_record, suffix_of
from tasklab.data.formats.tables import read_delimited, read_workbook
from tasklab.errors import UserError, first_line, require

Parser = Callable[[bytes, str, Collection[str]], Iterator[Record]]

HUB_PREFIX = "hf:"


def read_records(location: str | Path, headers: Collection[str]) -> Iterator[Record]:
    """`headers` are the column names by which a table's header is told from a title above it."""
    if str(location).startswith(HUB_PREFIX):
        return _hub_dataset(str(location))
    path = Path(location).expanduser()
    if path.is_dir():
        return _text_folder(path)
    require(path.exists(), f"{location} does not exist. Check the path.")
    return parse_records(_read_bytes(path), str(location), headers)


def parse_records(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    require(
        suffix_of(name) in _PARSERS,
        f"{name}: the name does not show a format that can be read. Use one of "
        f"{', '.join(_PARSERS)} (each also with .gz), or a folder of .txt files.",
    )
    return _PARSERS[suffix_of(name)](content, name, headers)


def is_row_source(location: str) -> bool:
    return location.startswith(HUB_PREFIX) or suffix_of(location) in _PARSERS


def has_typed_values(location: str | Path) -> bool:
    """Whether the format tells the number 7 from the string "7"."""
    return suffix_of(str(location)) not in (".csv", ".tsv", ".xlsx")


def _read_bytes(path: Path) -> bytes:
    too_large = f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a sample."
    require(path.stat().st_size <= MAX_FILE_BYTES, too_large)
    if path.suffix.casefold() != ".gz":
        return path.read_bytes()
    content = io.BytesIO()
    try:
        with gzip.open(path) as file:
            while block := file.read(1 << 24):
                content.write(block)
                require(content.tell() <= MAX_FILE_BYTES, too_large)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    return content.getvalue()


def _parquet(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        batches = parquet.ParquetFile(pa.BufferReader(content)).iter_batches(1024)
        for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            yield named_record(row.items(), f"{name}, row {number}", headers)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{name} is not a whole Parquet file ({first_line(error)}).") from error


def _text_folder(folder: Path) -> Iterator[Record]:
    """A sub-folder's name is the label of the texts in it. Loose texts have none."""
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        is_litter = any(part.startswith((".", "__MACOSX")) for part in parts)
        if suffix_of(path.name) == ".txt" and path.is_file() and not is_litter:
            text = decode(_read_bytes(path), str(path))
            label = parts[0] if len(parts) > 1 else None
            yield str(path), {"id": "/".join(parts), "text": text, "label": label}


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
