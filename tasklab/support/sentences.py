"""Where the sentences of a text are."""

from sentencex import get_sentence_boundaries

Span = tuple[int, int]
"""A start and an end, in characters."""


def sentence_spans(text: str) -> list[Span]:
    """Without the whitespace around them. English rules also know other scripts' full stops."""
    spans = []
    for found in get_sentence_boundaries("en", text):
        sentence, start = found["text"], found["start_index"]
        if stripped := sentence.strip():
            start += len(sentence) - len(sentence.lstrip())
            spans.append((start, start + len(stripped)))
    return spans
