"""A text's words and sentences in any script, and its languages by Compact Language Detector 2."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

import pycld2
import regex
from sentencex import get_sentence_boundaries

from tasklab.text.normalise import normalise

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


UNKNOWN = "un"
# A quotation in another language leaves a text in its own.
_LEAST_PERCENT = 30
# Below this many words the library often has no answer even for plain English.
_TELLING_WORDS = 60
_CHARACTERS_READ = 100_000
_REFUSED_BY_THE_LIBRARY = regex.compile(r"[\p{Cn}\p{Cs}]")


def languages_in(text: str) -> frozenset[str]:
    """Codes such as `en`. A short text may have none, and a long one may be `UNKNOWN`."""
    # Normalised, or look-alike letters would make any text foreign.
    plain = normalise(text[:_CHARACTERS_READ])
    plain = plain if plain.isprintable() else _REFUSED_BY_THE_LIBRARY.sub("", plain)
    shares = pycld2.detect(plain, isPlainText=True)[2]
    codes = {code.partition("-")[0] for _, code, percent, _ in shares if percent >= _LEAST_PERCENT}
    codes.discard(UNKNOWN)
    if not codes and has_words(plain, _TELLING_WORDS):
        # Several languages may share a text so evenly that none reaches that percentage.
        codes = {shares[0][1].partition("-")[0]}
    return frozenset(codes)


def common_languages(
    texts: Iterable[frozenset[str]], share: float, enough: int
) -> list[str] | None:
    """Those of a `share` of the texts, or of `enough` texts. None if most are in no known one."""
    by_text = [languages or {UNKNOWN} for languages in texts]
    counts = Counter(language for languages in by_text for language in languages)
    if 2 * counts[UNKNOWN] >= len(by_text):
        return None
    least = min(share * len(by_text), enough, max(counts.values()))
    return sorted(language for language, count in counts.items() if count >= least)
