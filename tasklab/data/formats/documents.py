"""The text of one document file."""

import io
import logging
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tasklab.data.formats.decoding import MAX_TEXT_CHARACTERS, check_text, decode, opened
from tasklab.data.formats.records import suffix_of
from tasklab.errors import UserError, first_line, require
from tasklab.util.console import printable, say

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
