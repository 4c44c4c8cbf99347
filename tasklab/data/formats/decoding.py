"""Files into bytes and bytes into text, and the limits on how much of either is read."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import chardet

from tasklab.errors import UserError
from tasklab.util.console import printable, say

MAX_TEXT_CHARACTERS = 2_000_000
# Room for the longest text with every character as a JSON escape, twice for a pair.
MAX_LINE_CHARACTERS = 50_000_000
MAX_FILE_BYTES = 2 << 30
LONG_LINE = (
    f"the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. Put each row on a "
    "line of its own."
)

_SAMPLE_BYTES = 16 << 20
_SURROGATE = re.compile("[\ud800-\udfff]")


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Unzipped, if the name ends in .gz."""
    opener: Any = gzip.open if path.suffix.casefold() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}).") from error


@contextmanager
def as_text(file: Any, name: str) -> Iterator[IO[str]]:
    """With its line endings as they are."""
    buffered = io.BufferedReader(file, _SAMPLE_BYTES)
    sample = buffered.peek()
    # A long file's sample ends with a line, since half of a character would look like a code page.
    size = len(sample) == _SAMPLE_BYTES and sample.rfind(b"\n") + 1
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(sample, max_bytes=size or _SAMPLE_BYTES, encoding_era=era)["encoding"]
    is_unicode = str(encoding).casefold().startswith("utf")
    if not encoding or (sample[: size or None].isascii() and not is_unicode):
        encoding = "utf-8"  # Nothing in the sample shows an encoding.
    elif not is_unicode:
        say_once(f"{name} is not in UTF-8, so it is read as {encoding}.")
    del sample
    try:
        with io.TextIOWrapper(buffered, encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        raise UserError(
            f"{name} cannot be read as {encoding}: it is in another encoding, mixes two, or is cut "
            "off. Save it again as UTF-8."
        ) from error


def decode(content: bytes, name: str) -> str:
    with as_text(io.BytesIO(content), name) as text:
        return text.read()


@cache
def say_once(remark: str) -> None:
    """One command may go through a file several times."""
    say(printable(remark))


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
