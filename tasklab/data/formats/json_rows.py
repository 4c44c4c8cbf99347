"""JSON Lines and JSON."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from tasklab.data.formats.decoding import MAX_LINE_CHARACTERS, decode
from tasklab.data.formats.records import Record, named_record, suffix_of
from tasklab.errors import UserError, first_line, require


class _Pairs(list[tuple[str, Any]]):
    """A JSON object with its repeated keys, of which a dict would keep only the last."""


_JSON = json.JSONDecoder(object_pairs_hook=_Pairs)
_JSON_GAP = re.compile(r"\s*")
_JSON_ADVICE = 'Each row is one object, like {"text": "...", "label": 0}.'


def read_json_rows(content: bytes, name: str, headers: Collection[str]) -> Iterator[Record]:
    """Objects one after another, or in an array: either is saved under either suffix."""
    text = decode(content, name)
    del content
    position, line = 0, 1
    while (start := _JSON_GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        where = f"{name}, line {line}"
        if text[start] == "{" and suffix_of(name) != ".json":
            _refuse_long_line(text, start, where)
        try:
            value, position = _JSON.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", first_line(error)).removesuffix(" at")
            if text[start] == "[":
                where = f"{name}, line {getattr(error, 'lineno', line)}"
            raise UserError(f"{where}: not valid JSON ({reason}). {_JSON_ADVICE}") from error
        line += text.count("\n", start, position)
        items = [(where, value)]
        if type(value) is list:
            items = [(f"{name}, item {number}", item) for number, item in enumerate(value, 1)]
        for place, item in items:
            require(isinstance(item, _Pairs), f"{place}: not a JSON object. {_JSON_ADVICE}")
            yield named_record(item, place, headers)


def _refuse_long_line(text: str, start: int, where: str) -> None:
    end = start + MAX_LINE_CHARACTERS + 1
    if end <= len(text) and text.find("\n", start, end) < 0:
        raise UserError(
            f"{where}: the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
            "Put each row on a line of its own."
        )
