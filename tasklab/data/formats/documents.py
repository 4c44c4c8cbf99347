"""From a file to the text that a reader sees: encodings, Word, PDF, Markdown, and the limits."""

import gzip
import io
import logging
import math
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
from markdown_it import MarkdownIt

from tasklab.data.formats.records import suffix_of
from tasklab.errors import UserError, first_line, require
from tasklab.text.prose import Markup, PartKind, TextPart, line_starts
from tasklab.text.segments import count_words, replace_spans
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
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(
            f"{where}: the text holds half of a character ({text[error.start]!a}), as when an "
            "emoji is cut in two. Remove it."
        ) from None


MAX_DOCUMENT_BYTES = 200 << 20
MAX_PAGES = 2000
# What Word shows with every tracked change accepted. A text box is stored twice, once as fallback.
_SHOWN = "not(ancestor::w:moveFrom or ancestor::w:del or ancestor::*[local-name()='Fallback'])"
_WORD_PARTS = f".//w:p[{_SHOWN}] | .//w:r[{_SHOWN}]/*"
_WORD_MARKS = {"p": "\n\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# Words in the names of styles, such as `Intense Quote` or `HTML Preformatted`.
_WORD_STYLES: dict[str, PartKind] = {
    "quot": "quotation",
    "block text": "quotation",
    "bibliography": "references",
    "code": "code",
    "preformatted": "code",
}
# Behind these, white text may well be visible.
_BACKGROUNDS = "ancestor::w:tc | ancestor::w:txbxContent | /*/w:background[@w:color!='FFFFFF']"
# In twentieths of a point. Style guides indent a block quotation by half an inch, which is 720.
_BLOCK_INDENT = 560
_SMALLEST_POINTS = 3
_PDF_WHITE = {b"g": [1], b"rg": [1, 1, 1], b"k": [0, 0, 0, 0], b"sc": [1, 1, 1], b"scn": [1, 1, 1]}
_FRONT_MATTER = re.compile(r"---\r?\n[\w-]+:.*?\n---\r?\n", re.DOTALL)
_HIDDEN_HTML = re.compile(r"\s*(<!--.*?(-->|$)|<\w[^>]*(\shidden|display:\s*none).*)", re.DOTALL)

TextWithMarkup = tuple[str, Markup]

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


def read_document(path: Path) -> TextWithMarkup:
    name = str(path)
    with opened(path) as file:
        content = file.read(MAX_DOCUMENT_BYTES + 1)
    require(len(content) <= MAX_DOCUMENT_BYTES, _too_large(name))
    text, markup = READERS[suffix_of(name)](content, name)
    check_text(text, name)
    if markup.hidden_words:
        say_once(f"{name} has {markup.hidden_words:,} hidden words, which are not read.")
    return text, markup


def _too_large(name: str) -> str:
    return f"{name} holds more than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB. Split it."


def _markdown(content: bytes, name: str) -> TextWithMarkup:
    """As it is typed, without front matter, comments and the definitions of links."""
    text = decode(content, name)
    check_text(text, name)
    front_matter = _FRONT_MATTER.match(text)
    body = text[front_matter.end() :] if front_matter else text
    starts, hidden = line_starts(body), []
    for token in MarkdownIt("commonmark", {"inline_definitions": True}).parse(body):
        start, end = (starts[line] for line in token.map or (0, 0))
        if token.type == "definition":
            hidden.append((start, end))
        elif token.type == "html_block" and (html := _HIDDEN_HTML.match(body, start, end)):
            hidden.append(html.span())
        for child in token.children or ():
            is_comment = child.type == "html_inline" and child.content.startswith("<!--")
            if is_comment and (at := body.find(child.content, start, end)) >= 0:
                hidden.append((at, start := at + len(child.content)))
    shown = replace_spans(body, [(span, "") for span in hidden])
    return shown, Markup(hidden_words=count_words(text) - count_words(shown))


def _word(content: bytes, name: str) -> TextWithMarkup:
    import docx

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require(unpacked <= MAX_DOCUMENT_BYTES, _too_large(name))
        document = docx.Document(io.BytesIO(content))
        styles = {style.get(f"{_W}styleId"): style for style in document.styles.element}
        return _word_text(document.element.body.xpath(_WORD_PARTS), styles)
    except UserError:
        raise
    except Exception as error:  # zipfile, lxml and python-docx each have their own.
        raise UserError(
            f"{name} is damaged, locked by a password or no Word file ({first_line(error)}). "
            "Save it again as .docx."
        ) from error


def _word_text(elements: list[Any], styles: dict[str, Any]) -> TextWithMarkup:
    paragraphs = {e: _word_properties(e.pPr, styles) for e in elements if e.tag == f"{_W}p"}
    text, parts, hidden = io.StringIO(), [], []
    for element in elements:
        tag, start = element.tag.rpartition("}")[2], text.tell()
        piece = (element.text or "") if tag == "t" else _WORD_MARKS.get(tag, "")
        paragraph = paragraphs.get(next(element.iterancestors(f"{_W}p"), None), {})
        if tag == "t" and _is_hidden(element.getparent(), paragraph, styles):
            hidden.append(piece)
            continue
        text.write(piece if start else piece.lstrip())
        is_cell = next(element.iterancestors(f"{_W}tc"), None) is not None
        if tag == "t" and piece.strip() and (kind := "table" if is_cell else _word_kind(paragraph)):
            parts.append(TextPart(start, text.tell() - len(piece) + len(piece.rstrip()), kind))
    return text.getvalue().rstrip(), Markup(tuple(parts), count_words(" ".join(hidden)))


def _word_properties(own: Any, styles: dict[str, Any]) -> dict[str, Any]:
    """Those of a paragraph or a run, over those of its style and of the styles behind that."""
    properties: dict[str, Any] = {}
    seen, elements = (
        set(),
        [] if own is None else [child for child in own if child.tag != f"{_W}rPr"],
    )
    while elements:
        stated = {e.tag.rpartition("}")[2]: dict(e.attrib) for e in elements}
        properties = stated | properties
        base = stated.get("basedOn") or stated.get("pStyle") or stated.get("rStyle") or {}
        style = styles.get(base.get(f"{_W}val", ""))
        elements = [] if style is None or style in seen else style.findall(".//*")
        seen.add(style)
    return properties


def _word_kind(paragraph: dict[str, Any]) -> PartKind | None:
    name = paragraph.get("name", {}).get(f"{_W}val", "").casefold()
    indent = paragraph.get("ind", {})
    is_set_off = indent.get(f"{_W}left", "").isdigit() and int(indent[f"{_W}left"]) >= _BLOCK_INDENT
    is_list = "numPr" in paragraph or "list" in name or f"{_W}hanging" in indent
    named = (kind for word, kind in _WORD_STYLES.items() if word in name)
    return next(named, "quotation" if is_set_off and not is_list else None)


def _is_hidden(run: Any, paragraph: dict[str, Any], styles: dict[str, Any]) -> bool:
    """Marked as hidden, too small to read, or white on white."""
    properties = paragraph | _word_properties(run.rPr, styles)
    values = {name: stated.get(f"{_W}val", "on") for name, stated in properties.items()}
    half_points, fill = values.get("sz", ""), properties.get("shd", {}).get(f"{_W}fill", "auto")
    is_plain = fill.upper() in ("AUTO", "FFFFFF") and values.get("highlight", "none") == "none"
    is_white = values.get("color", "").upper() == "FFFFFF"
    return (
        values.get("vanish") in ("on", "true", "1")
        or (half_points.isdigit() and int(half_points) < 2 * _SMALLEST_POINTS)
        or (is_white and is_plain and not run.xpath(_BACKGROUNDS))
    )


def _pdf(content: bytes, name: str) -> TextWithMarkup:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages: list[str] = []
    shown: list[str] = []
    try:
        reader = PdfReader(io.BytesIO(content))
        require(len(reader.pages) <= MAX_PAGES, f"{name} has over {MAX_PAGES:,} pages. Split it.")
        for page in reader.pages:
            visible, has_hidden = _pdf_page(page)
            shown.append(visible)
            pages.append(page.extract_text().strip() if has_hidden else visible)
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
    # If all of it seems hidden, it has fonts whose sizes are not in points.
    text = "\n".join(filter(None, shown if any(shown) else pages))
    return text, Markup(hidden_words=max(0, sum(map(count_words, pages)) - count_words(text)))


def _pdf_page(page: Any) -> tuple[str, bool]:
    """Its text, and whether it has more that is too small to read, or white on a bare page.

    Text that is not drawn at all is read, since that is how OCR stores the words of a scan.
    """
    states, has_hidden, is_bare = [{"is_white": False, "size": 12.0}], False, True

    def drop_hidden(operator: bytes, operands: list[Any], matrix: Any, of_text: Any) -> None:
        nonlocal has_hidden, is_bare
        state = states[-1]
        if operator == b"q":
            states.append(dict(state))
        elif operator == b"Q" and len(states) > 1:
            states.pop()
        elif operator == b"Tf":
            state["size"] = abs(operands[1])
        elif operator in _PDF_WHITE:
            state["is_white"] = operands == _PDF_WHITE[operator]
        elif operator in (b"Do", b"sh") or (operator in (b"f", b"f*") and not state["is_white"]):
            is_bare = False
        elif operator in (b"Tj", b"TJ"):
            points = state["size"] * math.hypot(*matrix[2:4]) * math.hypot(*of_text[2:4])
            if points < _SMALLEST_POINTS or (state["is_white"] and is_bare):
                has_hidden = True
                operands[0] = [] if operator == b"TJ" else b""

    return page.extract_text(visitor_operand_before=drop_hidden).strip(), has_hidden


READERS: dict[str, Callable[[bytes, str], TextWithMarkup]] = {
    ".txt": lambda content, name: (decode(content, name), Markup()),
    ".md": _markdown,
    ".docx": _word,
    ".pdf": _pdf,
}
