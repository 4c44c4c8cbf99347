"""An author's own prose: a text without its references, quotations, repeats, code and tables.

Markup alone hides nothing. Sentences that stand in a table, a code block or a list of references
are kept, and so are quotations that make up most of a text.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
import regex
from markdown_it import MarkdownIt

from tasklab.text.normalise import normalise
from tasklab.text.segments import WORD, Span, count_words, has_words, replace_spans

PartKind = Literal["references", "quotation", "repeat", "shared", "code", "table"]
Shingle = tuple[str, ...]


class TextPart(NamedTuple):
    start: int
    end: int
    kind: PartKind


class Markup(NamedTuple):
    """What a file's format says of its text."""

    parts: tuple[TextPart, ...] = ()
    hidden_words: int = 0
    """How many words a reader does not see. They are not in the text."""


NO_MARKUP = Markup()

# Shorter quotations are mostly a story's dialogue, which is the author's own.
QUOTATION_WORDS = 60
# So many words in a row do not recur by chance.
SHINGLE_WORDS = 20
# More texts than this are a corpus and not a class, so nothing counts as shared.
MOST_SUBMISSIONS = 5000
_SHARING_TEXTS, _SHARING_SHARE, _OWN_SHARE = 3, 0.1, 0.2
MUCH, _MOST = 1 / 3, 2 / 3
# In English sentences about 87% of the words are in lower case, and in references under 60%.
_SENTENCE_WORDS, _LOWER_CASE_SHARE = 40, 0.7
# Of a text's characters, those in phrases: about 80% in prose, and under 25% in a list.
_PHRASE_SHARE, _TELLING_WORDS, _ENOUGH_PHRASE_CHARACTERS = 0.25, 20, 500

# Unicode counts these as letters or symbols, and they print as spaces.
_BLANKS = re.compile("[\u115f\u1160\u2800\u3164\uffa0]")
_MARKDOWN = MarkdownIt("zero").enable(["blockquote", "fence", "table"]).disable("inline")
_BLOCKS: dict[str, PartKind] = {
    "blockquote_open": "quotation",
    "fence": "code",
    "table_open": "table",
}
_TABBED_LINES = re.compile(r"(?:^[^\t\n]+\t.*\n?){3,}", re.MULTILINE)
_REFERENCES = re.compile(
    r"^[\W\d]{0,9}(?i:references?(?: list)?|bibliography|works cited|sources)[^\w\n]{0,9}$"
    # Without a heading, an entry such as `Smith, J. (2020)`.
    r"|^[\W\d]{0,9}[A-Z][\w'-]{1,30}, [A-Z]\..{0,200}\(\d{4}\w?\)",
    re.MULTILINE,
)
_QUOTE = re.compile('["\u201c\u201d\u201e\u00ab\u00bb]')
_LINE = re.compile(r"\S[^\r\n]*")
_LOWER_CASE = regex.compile(r"[\p{Ll}\p{Lo}][\p{L}\p{M}'-]*\p{P}{0,2}")
_PHRASE = regex.compile(
    r"(?<!\S)(?:\p{L}[\p{L}\p{M}'-]*+ ){3,}+|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{4,}"
)


@dataclass(frozen=True)
class Prose:
    whole: str
    left_out: Sequence[TextPart] = ()
    """In order, and apart."""
    hidden_words: int = 0

    @cached_property
    def text(self) -> str:
        """What is judged."""
        return replace_spans(_BLANKS.sub(" ", self.whole), [(p[:2], "") for p in self.left_out])

    @cached_property
    def left_out_share(self) -> float:
        """Of the words, hidden ones too. A repeat does not count, since it was read once."""
        unread = _words_in(self.whole, (p for p in self.left_out if p.kind != "repeat"))
        unread += self.hidden_words
        return unread / (unread + count_words(self.text)) if unread else 0.0

    def is_prose(self) -> bool:
        """A very short text is left to the detector's scope."""
        if not has_words(self.text, _TELLING_WORDS):
            return not self.left_out
        plain = normalise(self.text)
        missing = min(_PHRASE_SHARE * len(plain), _ENOUGH_PHRASE_CHARACTERS)
        return any((missing := missing - len(one[0])) <= 0 for one in _PHRASE.finditer(plain))

    @cached_property
    def _cuts(self) -> tuple[np.ndarray, np.ndarray]:
        """Where in `text` each part was, and how much is gone before the first and after each."""
        gone = np.cumsum([0, *(part.end - part.start for part in self.left_out)])
        return np.array([part.start for part in self.left_out], int) - gone[:-1], gone

    def spans_in_whole(self, start: int, end: int) -> list[Span]:
        """A span of `text`, split where something was left out."""
        places, gone = self._cuts
        first, last = places.searchsorted(start, "right"), places.searchsorted(end)
        bounds = [start, *places[first:last], end]
        spans = zip(bounds, bounds[1:], gone[first:], strict=False)
        return [(int(a + shift), int(b + shift)) for a, b, shift in spans if a < b]


def own_prose(whole: str, markup: Markup, shared: Set[Shingle] = frozenset()) -> Prose:
    text = _BLANKS.sub(" ", whole)
    marked = [*markup.parts, *_typed_parts(text)]
    quotations = [
        part
        for part in _merged(text, (part for part in marked if part.kind == "quotation"))
        if has_words(text[part.start : part.end], QUOTATION_WORDS)
    ]
    if quotations and _words_in(text, quotations) > _MOST * count_words(text):
        quotations = []
    blocks = _merged(text, (part for part in marked if part.kind != "quotation"))
    lines = _merged(text, (line for block in blocks for line in _without_sentences(text, block)))
    # A heading such as `Sources` may stand above plain prose.
    lines = [p for p in lines if p.kind != "references" or has_words(text[p.start : p.end], 4)]
    parts = _merged(text, [*quotations, *lines])
    # Only now, or a passage could be quoted once and then go unread as a repeat.
    rest = replace_spans(text, [(part[:2], " " * (part.end - part.start)) for part in parts])
    return Prose(whole, _merged(text, [*parts, *_copies(rest, shared)]), markup.hidden_words)


def shared_shingles(texts: Sequence[str]) -> frozenset[Shingle]:
    """What several submissions have beside writing of their own, as they have a task sheet.

    Copies of one essay have nothing beside it, so they share nothing and each is judged.
    """
    if not _SHARING_TEXTS <= len(texts) <= MOST_SUBMISSIONS:
        return frozenset()
    needed = max(_SHARING_TEXTS, _SHARING_SHARE * len(texts))
    # Hashes, because the shingles of so many texts would fill the memory.
    hashes = [np.unique(np.fromiter(map(hash, _shingles(text)), np.int64)) for text in texts]
    values, counts = np.unique(np.concatenate(hashes), return_counts=True)
    common, holders = set(values[counts >= needed].tolist()), Counter[Shingle]()
    for text in texts if common else ():
        shingles = _shingles(text)
        is_common = [hash(shingle) in common for shingle in shingles]
        if any(is_common) and _covered(is_common, SHINGLE_WORDS).mean() <= 1 - _OWN_SHARE:
            holders.update(set(compress(shingles, is_common)))
    return frozenset(shingle for shingle, count in holders.items() if count >= needed)


def _typed_parts(text: str) -> Iterator[TextPart]:
    """What Markdown marks, and the conventions of plain text."""
    if any(mark in text for mark in ("```", "~~~", "|", ">")):
        starts = line_starts(text)
        for token in _MARKDOWN.parse(text):
            if token.map and (kind := _BLOCKS.get(token.type)):
                start, end = (starts[line] for line in token.map)
                if kind == "quotation":  # In Markdown it would go on over the reply below it.
                    lines = _LINE.finditer(text, start, end)
                    yield from (TextPart(*line.span(), kind) for line in lines if line[0][0] == ">")
                else:
                    yield TextPart(start, end, kind)
    if "\t" in text:
        yield from (TextPart(*lines.span(), "table") for lines in _TABBED_LINES.finditer(text))
    if "\n" in text and (heading := _REFERENCES.search(text)):
        yield TextPart(heading.start(), len(text), "references")
    opened = []
    for at in (mark.start() for mark in _QUOTE.finditer(text)):
        before, after = text[at - 1 : at], text[at + 1 : at + 2]
        if after.strip() and before.strip() in "([:*\u2014" and after not in ",;)":
            opened.append(at)
        elif opened and before.strip():
            yield TextPart(opened.pop(), at + 1, "quotation")


def line_starts(text: str) -> list[int]:
    """Of the lines as Markdown counts them, and then the text's end."""
    return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text)), len(text)]


def _without_sentences(text: str, block: TextPart) -> Iterator[TextPart]:
    """Its lines, but for those in which sentences run."""
    lines = list(_LINE.finditer(text, block.start, block.end))
    words = [WORD.findall(normalise(line[0].replace("|", " "))) for line in lines]
    is_lower = [bool(_LOWER_CASE.fullmatch(word)) for own in words for word in own]
    size = min(_SENTENCE_WORDS, len(is_lower))
    if size:
        enough = _LOWER_CASE_SHARE * size
        in_sentence = _covered(np.convolve(is_lower, np.ones(size), "valid") >= enough, size)
        by_line = np.split(in_sentence & is_lower, np.cumsum(list(map(len, words)))[:-1])
        for line, running in zip(lines, by_line, strict=True):
            if running.sum() < enough and running.sum() <= len(running) / 2:
                yield TextPart(*line.span(), block.kind)


def _shingles(text: str, step: int = 1) -> list[Shingle]:
    words = text.split()
    return list(zip(*(words[n:] for n in range(0, SHINGLE_WORDS, step)), strict=False))


def _copies(text: str, shared: Set[Shingle]) -> Iterator[TextPart]:
    """The words that other submissions have too, or that this text has had before."""
    # A few words of each shingle are much quicker to hash, and rule out a repeat in most texts.
    sampled = _shingles(text, step=6)
    if not shared and len(set(sampled)) == len(sampled):
        return
    shingles = _shingles(text)
    if len(set(shingles)) == len(shingles) and shared.isdisjoint(shingles):
        return
    words, first = list(re.finditer(r"\S+", text)), dict[Shingle, int]()
    is_shared = _covered([shingle in shared for shingle in shingles], SHINGLE_WORDS)
    is_later = [first.setdefault(shingle, n) < n for n, shingle in enumerate(shingles)]
    for n in np.flatnonzero(is_shared | _covered(is_later, SHINGLE_WORDS)):
        yield TextPart(*words[n].span(), "shared" if is_shared[n] else "repeat")


def _covered(windows: Sequence[bool] | np.ndarray, size: int) -> np.ndarray:
    """For each word, whether it lies in one of the chosen windows. One starts at each word."""
    return np.convolve(windows, np.ones(size)) > 0


def _merged(text: str, parts: Iterable[TextPart]) -> list[TextPart]:
    """Neighbours of one kind become one. Of parts that overlap, the earlier keeps its text."""
    merged: list[TextPart] = []
    for start, end, kind in sorted(parts, key=lambda part: (part.start, -part.end)):
        done = merged[-1].end if merged else 0
        if end <= done:
            continue
        if merged and merged[-1].kind == kind and not text[done:start].strip():
            merged[-1] = merged[-1]._replace(end=end)
        else:
            merged.append(TextPart(max(start, done), end, kind))
    return merged


def _words_in(text: str, parts: Iterable[TextPart]) -> int:
    return sum(count_words(_BLANKS.sub(" ", text[part.start : part.end])) for part in parts)
