"""Bytes into text, and the limits on how much of either is read."""

import re
from collections.abc import Iterator

from bs4.dammit import UnicodeDammit

from tasklab.errors import UserError, require

MAX_TEXT_CHARACTERS = 2_000_000
# Room for the longest text with every character as a JSON escape, twice for a pair.
MAX_LINE_CHARACTERS = 50_000_000
MAX_FILE_BYTES = 2 << 30

_ENCODINGS = ["utf-8", "windows-1252"]
# Windows-1252 decodes nearly anything. Western text holds neither UTF-8 sequences nor whole words
# of accented letters, which is how damaged UTF-8 and other alphabets' code pages come out.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\xb0-\xff]{5}")
_LINE = re.compile(r"[^\r\n]+(?:\r\n|\r|\n)?|\r\n|\r|\n")


def decode(content: bytes, name: str) -> str:
    if not content:
        return ""
    decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    is_sound = encoding.startswith("utf") or (
        encoding == "windows-1252" and not _NOT_WESTERN.search(content)
    )
    require(
        is_sound and not decoded.contains_replacement_characters and "\0" not in text[:4],
        f"{name} is not UTF-8, UTF-16 with a byte-order mark or Windows-1252: it is in another "
        "encoding, mixes two, or is cut off. Save it again as UTF-8.",
    )
    return text


def lines_of(text: str, name: str) -> Iterator[str]:
    """Lines with their endings. `str.splitlines` would also break at U+2028 inside a text."""
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line.end() - line.start() > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{name}, line {number}: the line is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters. Put each row on a line of its own."
            )
        yield line.group()
