"""One parser for each format of rows, for a file, a folder, standard input or a hub dataset."""

import csv
import io
import json
import os
import re
import sys
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, repeat
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from tasklab.data.formats.documents import (
    LONG_LINE,
    MAX_FILE_BYTES,
    MAX_LINE_CHARACTERS,
    READERS,
    as_text,
    decode,
    files_in,
    opened,
    say_once,
)
from tasklab.data.formats.records import (
    BrokenCell,
    InMemory,
    Record,
    column_name,
    named_record,
    require_path,
    suffix_of,
    with_class_names,
)
from tasklab.data.formats.writing import unguarded
from tasklab.errors import UserError, first_line, require
from tasklab.util.files import RESULT

NumberedCells = tuple[int, Sequence[Any]]

_HEADER_SEARCH_ROWS = 50
_TOTAL = re.compile(r"((grand_|sub)?totals?|sum|average|count):?")
_EXCEL_CELL_CHARACTERS = 32_767


def read_delimited(file: IO[bytes], name: str, headers: Collection[str]) -> Iterator[Record]:
    with as_text(file, name) as text:
        rows = _delimited_cells(_lines(text, name), name, headers)
        for where, fields in _table(rows, f"{name}, line", name, headers):
            yield where, unguarded(fields)


def _lines(text: IO[str], name: str) -> Iterator[str]:
    number = 0
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        number += 1
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(f"{name}, line {number}: {LONG_LINE}")
        yield line


def _delimited_cells(
    lines: Iterator[str], name: str, headers: Collection[str]
) -> Iterator[NumberedCells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    opening = list(islice(lines, _HEADER_SEARCH_ROWS))
    # The header decides the delimiter. Statistics on the body would be misled by prose.
    candidates = [
        (delimiter, next(csv.reader([line[:10_000]], delimiter=delimiter), []))
        for delimiter in ("\t,;|" if suffix_of(name) in (".tsv", ".txt") else ",;\t|")
        for line in opening or [""]
    ]
    delimiter, header = max(candidates, key=lambda pair: (_known(pair[1], headers), len(pair[1])))
    # Where the header is typed as `id, text`, that space belongs to the delimiter, not to a text.
    is_spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    reader = csv.reader(
        chain(opening, lines), delimiter=delimiter, skipinitialspace=is_spaced, strict=True
    )
    line = 1
    try:
        for cells in reader:
            spans_lines = reader.line_num > line
            if delimiter == "\t" and spans_lines and _swallows_rows(cells, len(header)):
                raise csv.Error("one quoted text spans what look like several rows")
            # With one column, a quoted empty text is all that tells a row from a blank line.
            yield line, [_EmptyText()] if cells == [""] and len(header) == 1 else cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{name}, line {line}: the quotes do not pair up ({error}). Put the whole text in "
            'double quotes, and double each " inside it.'
        ) from error


def _swallows_rows(cells: list[str], width: int) -> bool:
    """TSV is often written without quoting, so that a text's own quote opens a quoted cell."""
    lines = "\t".join(cells).split("\n")
    return width > 1 and len(lines) > 1 and all(line.count("\t") == width - 1 for line in lines)


class _EmptyText(str):
    """An empty cell that was written on purpose."""


def _is_blank(cell: object) -> bool:
    return cell is None or (type(cell) is str and not cell.strip())


def _is_named(cell: object, name: str) -> bool:
    # Only the start, since this is asked of every row and the cell may be a long text.
    return column_name(str(cell)[: len(name) + 50]) == name


def _known(cells: Sequence[Any], headers: Collection[str]) -> int:
    return len({column_name(cell) for cell in cells}.intersection(headers))


def _table(
    rows: Iterator[NumberedCells], place: str, name: str, headers: Collection[str]
) -> Iterator[Record]:
    filled = ((number, cells) for number, cells in rows if not all(map(_is_blank, cells)))
    opening = list(islice(filled, _HEADER_SEARCH_ROWS))
    if not opening:
        return
    top = max(range(len(opening)), key=lambda row: _known(opening[row][1], headers))
    header = opening[top][1]
    require(
        _known(header, headers),
        f"{name} has no header row with any of the columns {', '.join(sorted(headers))}. Add one, "
        "or name your own columns (dataset.columns.text=NAME, or --column text=NAME).",
    )
    names = ["" if _is_blank(cell) else column_name(cell) for cell in header]
    width = max(position for position, column in enumerate(names) if column) + 1
    columns = tuple(names[:width])
    last: NumberedCells | None = None
    for last in chain(opening[top + 1 :], filled):
        number, cells = last
        where = f"{place} {number}"
        if not all(map(_is_blank, cells[width:])):
            raise UserError(
                f"{where}: there are more values than the header's {width} columns. Put a text "
                "that holds the delimiter in double quotes, or name the extra column."
            )
        repeats_header = len(cells) >= width > 1 and all(map(_is_named, cells, columns))
        if not repeats_header:
            yield named_record(columns, chain(cells, repeat(None)), where, headers)
    if last and _TOTAL.fullmatch(column_name(next(c for c in last[1] if not _is_blank(c)))):
        raise UserError(f"{place} {last[0]}: this looks like a total and not a row. Remove it.")


def read_workbook(file: IO[bytes], name: str, headers: Collection[str]) -> Iterator[Record]:
    import openpyxl

    try:
        # One reading shows the formulas and the merged cells, and the other the formulas' values.
        typed = openpyxl.load_workbook(file)
        values = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise UserError(f"{name} is not an xlsx workbook. Save it again from Excel.") from error
    sheets, fits = {}, {}
    for sheet in values.worksheets:
        rows = _sheet_cells(sheet, typed[sheet.title], name)
        if opening := list(islice(rows, _HEADER_SEARCH_ROWS)):
            sheets[sheet.title] = chain(opening, rows)
            fits[sheet.title] = max(_known(cells, headers) for _, cells in opening)
    titles = [title for title, fit in fits.items() if fit == max(fits.values())]
    require(titles, f"{name} holds no rows.")
    require(
        len(titles) == 1 or not fits[titles[0]],
        f"{name} has rows on several sheets ({', '.join(titles)}). Save each as its own file.",
    )
    for title in (title for title in sheets if title not in titles):
        say_once(
            f"Skipped the sheet {title!r} of {name}: it lacks the header of {titles[0]!r}. If it "
            "holds rows, move them there."
        )
    yield from _table(sheets[titles[0]], f"{name}, row", name, headers)


def _sheet_cells(values: Any, typed: Any, name: str) -> Iterator[NumberedCells]:
    """The rows that hold anything. A merged cell gives its value to each of them that it covers."""
    merged = {(area.min_row, area.min_col): area.max_row for area in typed.merged_cells.ranges}
    covering: dict[int, tuple[int, Any]] = {}
    # Some programs store a wrong size, which would cut the sheet short.
    values.reset_dimensions()
    for number, row in enumerate(values.iter_rows(), 1):
        cells = {n: _cell_value(c, typed.cell(number, n), name) for n, c in enumerate(row, 1)}
        if all(map(_is_blank, cells.values())):
            continue
        cells |= {n: value for n, (last_row, value) in covering.items() if number <= last_row}
        covering |= {n: (merged[number, n], cells[n]) for n in cells if (number, n) in merged}
        yield number, [cells.get(n, "") for n in range(1, max(cells) + 1)]


def _cell_value(cell: Any, typed: Any, name: str) -> Any:
    from openpyxl.utils.escape import unescape

    if typed.data_type == "f" and (cell.value is None or cell.data_type == "e"):
        return BrokenCell(
            f"{name}, cell {typed.coordinate}: a formula with no value. If it is text, type an "
            "apostrophe before it; otherwise open the workbook and save it."
        )
    if not isinstance(cell.value, str):
        return "" if cell.value is None else cell.value
    if len(cell.value) == _EXCEL_CELL_CHARACTERS:
        return BrokenCell(
            f"{name}, cell {typed.coordinate}: the text was cut at Excel's limit of "
            f"{_EXCEL_CELL_CHARACTERS:,} characters. Use CSV or JSON Lines."
        )
    return unescape(cell.value)


class _Pairs(list[tuple[str, Any]]):
    """A JSON object with its repeated keys, of which a dict would keep only the last."""


_JSON = json.JSONDecoder(object_pairs_hook=_Pairs)
_VALUE_START = re.compile(r"[^\s,]|\Z")
_BLOCK_CHARACTERS = 1 << 20
_ADVICE = 'Each row is one object, like {"text": "...", "label": 0}.'


def read_json_rows(file: IO[bytes], name: str, headers: Collection[str]) -> Iterator[Record]:
    with as_text(file, name) as text:
        for where, value in _values(text, name):
            if not isinstance(value, _Pairs):
                raise UserError(f"{where}: not a JSON object. {_ADVICE}")
            keys, cells = zip(*value, strict=True) if value else ((), ())
            is_nested = all(isinstance(cell, _Pairs) for cell in cells)
            if not (is_nested and any(column_name(key) in headers for key in keys)):
                yield named_record(keys, cells, where, headers)
                continue
            # pandas' `to_json()` writes each column as an object, from the index to the values.
            indexes = {tuple(index for index, _ in column) for column in cells}
            require(len(indexes) == 1, f"{where}: the columns hold different rows. {_ADVICE}")
            for number, row in enumerate(zip(*cells, strict=True), 1):
                yield named_record(keys, (v for _, v in row), f"{name}, row {number}", headers)


def _values(text: IO[str], name: str) -> Iterator[tuple[str, Any]]:
    """One after another, or in an array: either is saved under either suffix."""
    limit = MAX_FILE_BYTES if suffix_of(name) == ".json" else MAX_LINE_CHARACTERS
    block, start, end, line = "", 0, 0, 1
    item: int | None = None  # How many items the open array has had.
    while True:
        previous, start = start, _VALUE_START.search(block, end).start()  # type: ignore[union-attr]
        line += block.count("\n", previous, start)
        if block.startswith("[" if item is None else "]", start):
            item, end = 0 if item is None else None, start + 1
            continue
        try:
            value, end = _JSON.raw_decode(block, start)
        except (ValueError, RecursionError) as error:
            failed_at, rest = getattr(error, "pos", start), block[start:]
            # JSON has no line break inside a word or a string, so only the last line can be cut.
            if block.find("\n", failed_at) < 0:
                require(len(rest) < limit, f"{name}, line {line}: {LONG_LINE}")
                if more := text.read(min(len(rest) + _BLOCK_CHARACTERS, limit - len(rest))):
                    block, start, end = rest + more, 0, 0
                    continue
                if not rest and item is None:
                    return
            line += 0 if item is None else block.count("\n", start, failed_at)
            reason = getattr(error, "msg", first_line(error)).removesuffix(" at")
            raise UserError(f"{name}, line {line}: not valid JSON ({reason}). {_ADVICE}") from error
        item = None if item is None else item + 1
        yield f"{name}, line {line}" if item is None else f"{name}, item {item}", value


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


def is_on_disk(location: str) -> bool:
    is_named = location == STANDARD_INPUT or location.startswith(HUB_PREFIX)
    return not (isinstance(location, InMemory) or is_named)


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
    require(
        not (folder / RESULT).exists(),
        f"{folder} is a run, where data was expected. If you typed a *, it matches several runs.",
    )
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
