"""A text's words and sentences, in any script: counting, cutting and replacing them."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

import regex
from sentencex import get_sentence_boundaries

# Chinese and Japanese put no spaces between words, so each character counts as one.
WORD = regex.compile(
    r"(?V1)[\p{Han}\p{Hiragana}\p{Katakana}]|\w[\S--\p{Han}\p{Hiragana}\p{Katakana}]*"
)

Span = tuple[int, int]
"""A start and an end, in characters."""

_CLOSERS = "\"')\\]\u2019\u201d\u00bb\u300d\u300f\uff09"
# The library keeps whatever is quoted or bracketed in one piece, so one stray mark could swallow
# pages. Line breaks are hidden too: a PDF, a Word file and a text file each place them differently.
_HIDDEN = re.compile(rf"[\s{_CLOSERS}(\[`\u2018\u201c\u201e\u00ab\u300c\u300e\uff08]")
_PIECE_CHARACTERS = 5000
_CLOSING = re.compile(f"[{_CLOSERS}]*")


def count_words(text: str) -> int:
    return len(WORD.findall(text))


def first_words(text: str, count: int) -> str:
    words = list(islice(WORD.finditer(text), count + 1))
    return text[: words[-2].end()] if len(words) > count else text


def has_words(text: str, count: int) -> bool:
    """Whether it has at least so many, without counting them all."""
    return sum(1 for _ in islice(WORD.finditer(text), count)) == count


def sentence_spans(text: str) -> list[Span]:
    """Without the whitespace around them. The English rules know other scripts' full stops too."""
    ends = _ends(_HIDDEN.sub(" ", text))
    closed = [closing.end() for end in ends[:-1] if (closing := _CLOSING.match(text, end))]
    spans = []
    for start, end in pairwise([0, *closed, len(text)]):
        if sentence := text[start:end].lstrip():
            spans.append((end - len(sentence), end - len(sentence) + len(sentence.rstrip())))
    return spans


def opening_of(text: str, words: int) -> str:
    """The first whole sentences that hold at least so many words."""
    ends = (end for _, end in sentence_spans(text) if count_words(text[:end]) >= words)
    return text[: next(ends, len(text))]


def replace_spans(text: str, edits: Sequence[tuple[Span, str]]) -> str:
    """The spans must be in order, and apart."""
    parts, done = [], 0
    for (start, end), words in edits:
        parts += [text[done:start], words]
        done = end
    return "".join([*parts, text[done:]])


def _ends(text: str) -> list[int]:
    """The library gets a piece at a time, since on Chinese its time grows with the square."""
    ends: list[int] = []
    start = 0
    while start < len(text):
        pieces = get_sentence_boundaries("en", text[start : start + _PIECE_CHARACTERS])
        stops = [start + s["start_index"] + n for s in pieces if (n := len(s["text"].rstrip()))]
        if start + _PIECE_CHARACTERS >= len(text):
            return ends + stops
        # A piece's last sentence may go on, so the next piece starts with it.
        ends += stops[:-1]
        start = stops[-2] if len(stops) > 1 else start + _PIECE_CHARACTERS
    return ends
