"""Subtask C's labels: the index of the first machine word in `text.split(" ")`."""

from collections.abc import Collection, Sequence
from itertools import accumulate

from tasklab.data.labels import MAX_CLASSES, require_labels
from tasklab.data.names import as_integer
from tasklab.data.rows import Row, RowFile
from tasklab.errors import UserError
from tasklab.text.normalise import normalise

POSITIONS = "each is the position of the first machine word"
# Up to this many numbers are taken for classes, as subtask B's six are.
USUAL_CLASSES = 6
# One text is often cut at several points, and then continued anew from each.
_OPENING_WORDS = 8


def word_ends(text: str) -> list[int]:
    """Only a space parts words. Two in a row have an empty word between them."""
    return [end - 1 for end in accumulate(len(word) + 1 for word in text.split(" "))]


def read_boundaries(file: RowFile) -> None:
    """Check the labels, and group rows that have no group of their own by their opening."""
    if file.is_labelled:
        require_labels(file)
        file.reading = POSITIONS
    for row in file.rows:
        opening = normalise(row.text).casefold().split(maxsplit=_OPENING_WORDS)[:_OPENING_WORDS]
        row.group = row.group or " ".join(opening)
        if row.label is None:
            continue
        label, words = as_integer(row.label), row.text.count(" ") + 1
        if label is None or not 0 <= label <= words:
            raise UserError(
                f"{row.where}: the label {row.label!r} is not the position of a word, from 0 to "
                f"{words}. It counts the parts of the text between single spaces."
            )
        row.label = label


def look_like_positions(labels: Collection[int]) -> bool:
    """Of distinct labels. Classes are numbered without gaps; positions of words are scattered."""
    return max(labels) >= MAX_CLASSES or 2 * len(labels) <= max(labels)


def are_plainly_positions(rows: Sequence[Row]) -> bool:
    """Whether the labels are too many and too scattered to be classes."""
    numbers = {as_integer(row.label) for row in rows}
    whole = [number for number in numbers if number is not None]
    return len(whole) == len(numbers) > USUAL_CLASSES and look_like_positions(whole)


def without_line_breaks(text: str) -> tuple[str, list[int]]:
    """The text with single spaces only, and for each of its words the index that it had."""
    words = [(part, at) for at, word in enumerate(text.split(" ")) for part in word.split()]
    return " ".join(part for part, _ in words), [at for _, at in words] or [0]
