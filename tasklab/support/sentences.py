"""Where the sentences of a text are."""

import re
from itertools import pairwise

from sentencex import get_sentence_boundaries

Span = tuple[int, int]
"""A start and an end, in characters."""

_CLOSERS = "\"')\\]\u2019\u201d\u00bb\u300d\u300f\uff09"
# The library keeps whatever is quoted or bracketed in one piece, so one stray mark could swallow
# pages. Line breaks are hidden too: a PDF, a Word file and a text file each place them differently.
_HIDDEN = re.compile(rf"[\s{_CLOSERS}(\[`\u2018\u201c\u201e\u00ab\u300c\u300e\uff08]")
_CLOSING = re.compile(f"[{_CLOSERS}]*")


def sentence_spans(text: str) -> list[Span]:
    """Without the whitespace around them. The English rules know other scripts' full stops too."""
    found = get_sentence_boundaries("en", _HIDDEN.sub(" ", text))
    ends = [own["start_index"] + size for own in found if (size := len(own["text"].rstrip()))]
    closed = [closing.end() for end in ends[:-1] if (closing := _CLOSING.match(text, end))]
    spans = []
    for start, end in pairwise([0, *closed, len(text)]):
        if sentence := text[start:end].lstrip():
            spans.append((end - len(sentence), end - len(sentence) + len(sentence.rstrip())))
    return spans
