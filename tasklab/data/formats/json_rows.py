"""JSON Lines and JSON."""

import json
import re
from collections.abc import Collection, Iterator
from typing import IO, Any

from tasklab.data.formats.decoding import LONG_LINE, MAX_FILE_BYTES, MAX_LINE_CHARACTERS, as_text
from tasklab.data.formats.records import Record, column_name, named_record, suffix_of
from tasklab.errors import UserError, first_line, require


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
