"""Rows in the format that a file's name shows. A text stays a text in each."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from tasklab.data.formats.records import suffix_of
from tasklab.errors import require
from tasklab.util.console import printable
from tasklab.util.files import atomic, json_lines

Rows = Sequence[Mapping[str, Any]]
Flatten = Callable[[Any], Mapping[str, Any]]

# A spreadsheet would run this as a formula, so in CSV an apostrophe goes before it. A value that
# looks guarded already gets one too, or reading could not tell the two apart.
_FORMULA = re.compile(r"'* *[=+\-@\t\r\n]")
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_EXCEL_ROWS = 1_048_576


def write_rows(path: Path, rows: Rows, flatten: Flatten = dict) -> None:
    """For a table, `flatten` makes a row's cells."""
    write_pieces(path, [rows], flatten)


def write_pieces(path: Path, pieces: Iterable[Rows], flatten: Flatten = dict) -> None:
    """Formats with a line for each row are written as the pieces come."""
    suffix, is_zipped = suffix_of(path.name), path.suffix.casefold() == ".gz"
    if suffix not in (".jsonl", ".ndjson", ".csv", ".tsv"):
        pieces = [list(chain.from_iterable(pieces))]
    with atomic(path) as partial, partial.open("wb") as file:
        for number, rows in enumerate(pieces):
            if suffix in _JSON:
                content = _JSON[suffix](rows).encode()
            else:
                content = _TABLES[suffix]([flatten(row) for row in rows])
                content = content.partition(b"\n")[2] if number else content
            file.write(gzip.compress(content, mtime=0) if is_zipped else content)


def as_csv(rows: Rows, delimiter: str = ",") -> str:
    def guarded(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    text = io.StringIO()
    # Quoted, so that a semicolon inside a text starts no new cell where that is the delimiter.
    writer = csv.writer(
        text, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writerows([guarded(value) for value in line] for line in _lines(rows))
    return text.getvalue()


def unguarded(fields: dict[str, Any]) -> dict[str, Any]:
    """Undoes `as_csv`'s apostrophe where rows are joined by the value. A text is left alone."""
    for column in ("id", "label"):
        if (value := fields.get(column)) and value[0] == "'" and _FORMULA.match(value):
            fields[column] = value[1:]
    return fields


def _lines(rows: Rows) -> list[list[Any]]:
    """The header, and then each row's cells."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = ([row.get(key) for key in columns] for row in rows)
    return [columns, *([str(v) if isinstance(v, list | dict) else v for v in row] for row in cells)]


def _workbook(rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    require(len(rows) < _EXCEL_ROWS, f"Excel holds under {_EXCEL_ROWS:,} rows. Write a .csv.")
    book, content = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        # Excel keeps 15 digits of a number, which would change a long id.
        if not isinstance(value, str) and not (type(value) is int and abs(value) >= 10**15):
            return value
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda sign: printable(sign[0]), str(value)))
        text.data_type = "s"  # Never a formula.
        return text

    for line in _lines(rows):
        sheet.append([cell(value) for value in line])
    book.save(content)
    return content.getvalue()


def _parquet(rows: Rows) -> bytes:
    import pyarrow as pa
    from pyarrow import parquet

    def column(values: Sequence[Any]) -> Any:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):  # Such as ids of two types.
            return pa.array([None if value is None else str(value) for value in values])

    content = io.BytesIO()
    columns = {name: column(values) for name, *values in zip(*_lines(rows), strict=True)}
    parquet.write_table(pa.table(columns), content)
    return content.getvalue()


_JSON: dict[str, Callable[[Rows], str]] = {
    ".jsonl": json_lines,
    ".ndjson": json_lines,
    ".json": lambda rows: json.dumps(rows, indent=1, allow_nan=False) + "\n",
}
_TABLES: dict[str, Callable[[Rows], bytes]] = {
    ".csv": lambda rows: as_csv(rows).encode(),
    ".tsv": lambda rows: as_csv(rows, "\t").encode(),
    ".xlsx": _workbook,
    ".parquet": _parquet,
}
ROW_SUFFIXES = tuple(f"{suffix}{zipped}" for suffix in (*_JSON, *_TABLES) for zipped in ("", ".gz"))
