"""CSV, TSV and xlsx: rows of cells under a header, which may have a title above it."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from tasklab.data.formats.decoding import MAX_LINE_CHARACTERS, decode, lines_of
from tasklab.data.formats.records import BrokenCell, Record, column_name, named_record, suffix_of
from tasklab.errors import UserError, require

Cells = tuple[int, Sequence[Any]]

_HEADER_SEARCH_ROWS = 50
_TOTAL = re.compile(r"((grand_|sub)?totals?|sum|average|count):?")
_EXCEL_CELL_CHARACTERS = 32_767


def read_delimited(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    text = decode(content, name)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    opening = list(islice(lines_of(text, name), _HEADER_SEARCH_ROWS))

    # The header decides the delimiter. Statistics on the body would be misled by prose.
    candidates = [
        (delimiter, next(csv.reader([line[:10_000]], delimiter=delimiter), []))
        for delimiter in ("\t,;|" if suffix_of(name) == ".tsv" else ",;\t|")
        for line in opening or [""]
    ]
    delimiter, header = max(candidates, key=lambda pair: (_known(pair[1], headers), len(pair[1])))
    # Where the header is typed as `id, text`, that space belongs to the delimiter, not to a text.
    is_spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    reader = csv.reader(
        lines_of(text, name), delimiter=delimiter, skipinitialspace=is_spaced, strict=True
    )

    def numbered() -> Iterator[Cells]:
        line = 1
        try:
            for cells in reader:
                if delimiter == "\t" and _swallows_rows(cells, len(header)):
                    raise csv.Error("one quoted text spans what look like several rows")
                # With one column, a quoted empty text is all that tells a row from a blank line.
                yield line, [_EmptyText()] if cells == [""] and len(header) == 1 else cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{name}, line {line}: the quotes do not pair up ({error}). Put the whole text in "
                'double quotes, and double each " inside it.'
            ) from error

    yield from _table(numbered(), f"{name}, line", name, headers)


def _swallows_rows(cells: list[str], width: int) -> bool:
    """TSV is often written without quoting, so that a text's own quote opens a quoted cell."""
    lines = "\t".join(cells).split("\n")
    return width > 1 and len(lines) > 1 and all(line.count("\t") == width - 1 for line in lines)


class _EmptyText(str):
    """An empty cell that was written on purpose."""


def _is_blank(cell: object) -> bool:
    return cell is None or (type(cell) is str and not cell.strip())


def _known(cells: Sequence[Any], headers: Collection[str]) -> int:
    return len({column_name(cell) for cell in cells}.intersection(headers))


def _table(
    rows: Iterator[Cells], place: str, name: str, headers: Collection[str]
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
    last: Cells | None = None
    for last in chain(opening[top + 1 :], filled):
        number, cells = last
        where = f"{place} {number}"
        require(
            all(map(_is_blank, cells[width:])),
            f"{where}: there are more values than the header's {width} columns. Put a text that "
            "holds the delimiter in double quotes, or name the extra column.",
        )
        repeats_header = width > 1 and [column_name(c) for c in cells[:width]] == names[:width]
        if not repeats_header:
            values = chain(cells, [None] * width)
            yield named_record(zip(names[:width], values, strict=False), where, headers)
    if last and _TOTAL.fullmatch(column_name(next(c for c in last[1] if not _is_blank(c)))):
        raise UserError(f"{place} {last[0]}: this looks like a total and not a row. Remove it.")


def read_workbook(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    import openpyxl

    try:
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed)
            for computed in (True, False)
        )
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise UserError(f"{name} is not an xlsx workbook. Save it again from Excel.") from error

    def header_fit(sheet: Any) -> int:
        # Some programs store a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        opening = islice(sheet.iter_rows(values_only=True), _HEADER_SEARCH_ROWS)
        return max((_known(cells, headers) for cells in opening), default=0)

    fits = {sheet.title: header_fit(sheet) for sheet in values.worksheets}
    titles = [title for title, fit in fits.items() if fit == max(fits.values())]
    require(
        len(titles) == 1 or not fits[titles[0]],
        f"{name} has rows on several sheets ({', '.join(titles)}). Save each as its own file.",
    )
    formulas[titles[0]].reset_dimensions()
    paired = zip(values[titles[0]].iter_rows(), formulas[titles[0]].iter_rows(), strict=True)
    rows = (
        (number, [_cell_value(cell, typed, name) for cell, typed in zip(*row, strict=True)])
        for number, row in enumerate(paired, 1)
    )
    yield from _table(rows, f"{name}, row", name, headers)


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
            f"{name}, cell {cell.coordinate}: the text was cut at Excel's limit of "
            f"{_EXCEL_CELL_CHARACTERS:,} characters. Use CSV or JSON Lines."
        )
    return unescape(cell.value)
