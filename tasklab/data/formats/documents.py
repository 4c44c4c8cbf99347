"""From a file to its text: encodings, Word and PDF, and the limits on how much is read."""

import gzip
import io
import logging
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import chardet

from tasklab.data.formats.records import suffix_of
from tasklab.errors import UserError, first_line, require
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


MAX_DOCUMENT_BYTES = 200 << 20
MAX_PAGES = 2000
# What Word shows with every tracked change accepted. A text box is stored twice, once as fallback.
_SHOWN = "not(ancestor::w:moveFrom or ancestor::w:del or ancestor::*[local-name()='Fallback'])"
_WORD_PARTS = f".//w:p[{_SHOWN}] | .//w:r[{_SHOWN}]/*"
_WORD_MARKS = {"p": "\n\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}


# Hidden files, a zip's leftovers, and the lock that Word keeps beside an open file.
LITTER = (".", "__MACOSX", "~$")


def files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """At any depth, in the order of their names. A link is followed unless it leads back up."""
    real = folder.resolve()
    if any(outer.is_relative_to(real) for outer in above):
        return
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(LITTER):
            yield from files_in(path, (*above, real)) if os.path.isdir(path) else [path]


def documents_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The documents at any depth, and the other files."""
    documents: list[Path] = []
    others: list[Path] = []
    for path in files_in(folder):
        is_document = suffix_of(path.name) in READERS and path.stem.casefold() != "readme"
        (documents if is_document else others).append(path)
    return documents, others


def read_document(path: Path) -> str:
    name = str(path)
    with opened(path) as file:
        content = file.read(MAX_DOCUMENT_BYTES + 1)
    require(len(content) <= MAX_DOCUMENT_BYTES, _too_large(name))
    text = READERS[suffix_of(name)](content, name)
    check_text(text, name)
    return text


def _too_large(name: str) -> str:
    return f"{name} holds more than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB. Split it."


def _word(content: bytes, name: str) -> str:
    import docx

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require(unpacked <= MAX_DOCUMENT_BYTES, _too_large(name))
        parts = docx.Document(io.BytesIO(content)).element.body.xpath(_WORD_PARTS)
    except UserError:
        raise
    except Exception as error:  # zipfile, lxml and python-docx each have their own.
        raise UserError(
            f"{name} is damaged, locked by a password or no Word file ({first_line(error)}). "
            "Save it again as .docx."
        ) from error
    tags = ((part, part.tag.rpartition("}")[2]) for part in parts)
    pieces = ((part.text or "") if tag == "t" else _WORD_MARKS.get(tag, "") for part, tag in tags)
    return "".join(pieces).strip()


def _pdf(content: bytes, name: str) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages: list[str] = []
    try:
        reader = PdfReader(io.BytesIO(content))
        require(len(reader.pages) <= MAX_PAGES, f"{name} has over {MAX_PAGES:,} pages. Split it.")
        for page in reader.pages:
            pages.append(page.extract_text().strip())
            if sum(map(len, pages)) > MAX_TEXT_CHARACTERS:
                break
    except UserError:
        raise
    except Exception as error:  # A damaged file can fail in any way.
        raise UserError(
            f"{name} is damaged, locked by a password or no PDF ({first_line(error)}). Save it "
            "again."
        ) from error
    require(any(pages), f"{name} holds no text. If it is a scan, run OCR on it first.")
    if blank := [str(number) for number, text in enumerate(pages, 1) if not text]:
        say(f"{printable(name)}: no text on page {', '.join(blank)}. A scanned page is not read.")
    return "\n".join(filter(None, pages))


READERS: dict[str, Callable[[bytes, str], str]] = {
    ".txt": decode,
    ".md": decode,
    ".docx": _word,
    ".pdf": _pdf,
}
