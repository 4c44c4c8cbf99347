"""Bytes into text, and the limits on how much of either is read."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import chardet

from tasklab.errors import UserError, require

MAX_TEXT_CHARACTERS = 2_000_000
# Room for the longest text with every character as a JSON escape, twice for a pair.
MAX_LINE_CHARACTERS = 50_000_000
MAX_FILE_BYTES = 2 << 30

# Which other code page a file is in can only be guessed, so such a file is refused.
_READ = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_RIVALS = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258", "cp874"),
    *("cp932", "cp949", "gb18030", "big5", "koi8-r", "mac-roman", "utf-16-le", "utf-16-be"),
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE = re.compile(r"[^\r\n]+(?:\r\n|\r|\n)?|\r\n|\r|\n")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Unzipped, if the name ends in .gz."""
    size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
    too_large = f"{path} is larger than the limit of {size}. Split it, or use a sample."
    try:
        require(path.stat().st_size <= limit, too_large)
        if path.suffix.casefold() != ".gz":
            return path.read_bytes()
        content = io.BytesIO()
        with gzip.open(path) as file:
            while block := file.read(1 << 24):
                content.write(block)
                require(content.tell() <= limit, too_large)
        return content.getvalue()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}).") from error


def decode(content: bytes, name: str) -> str:
    found = chardet.detect(content, max_bytes=MAX_FILE_BYTES, include_encodings=_READ + _RIVALS)
    encoding = codecs.lookup(found["encoding"] or "utf-8").name
    problem = (
        f"{name} does not look like UTF-8, UTF-16 with a byte-order mark or Windows-1252: it is in "
        "another encoding, mixes two, or is cut off. Save it again as UTF-8."
    )
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        raise UserError(problem) from error
    # Code pages share many letters, and then it does not matter which was meant.
    require(encoding in _READ or text == content.decode("cp1252", "replace"), problem)
    return text


def check_text(text: str, where: str) -> None:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UserError(
            f"{where}: the text has {len(text):,} characters, and the limit is "
            f"{MAX_TEXT_CHARACTERS:,}. Split it."
        )
    if not text.isascii() and (half := _SURROGATE.search(text)):
        raise UserError(
            f"{where}: the text holds half of a character ({half.group()!a}), as when an emoji "
            "is cut in two. Remove it."
        )


def lines_of(text: str, name: str) -> Iterator[str]:
    """Lines with their endings. `str.splitlines` would also break at U+2028 inside a text."""
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line.end() - line.start() > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{name}, line {number}: the line is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters. Put each row on a line of its own."
            )
        yield line.group()
