"""Evening out how a text was typed and stored, so that a detector judges how it was written."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np
import regex

# Saved detectors name the rules that they were trained with. New rules get a new version, and
# must leave the old ones in place for those detectors.
VERSION = 1

_PLAIN_MARKS = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u2039\u203a\u02bc", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
}
_PLAIN = re.compile("[ -~]+")
_MAYBE_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cc}]")
# Joiners spell Persian and Indic words and build emoji, so there they stay.
_INVISIBLE = regex.compile(
    r"(?V1)[[\p{Default_Ignorable_Code_Point}\p{Cc}]--[\s\u200c\u200d]]+"
    r"|(?<![\p{Arabic}\p{Mark}\p{Extended_Pictographic}\p{Emoji_Modifier}])[\u200c\u200d]"
)
# Unicode's stream-safe limit. Sorting a longer run of combining marks takes quadratic time.
_MOST_MARKS = 30
_MARK = r"[\p{Mark}\uff9e\uff9f]"
_EXCESS_MARKS = regex.compile(f"({_MARK}{{{_MOST_MARKS}}}){_MARK}+")

# Cyrillic and Greek letters that print exactly like Latin ones.
_CYRILLIC = {
    "a": "A",
    "c": "ES",
    "e": "IE",
    "i": "BYELORUSSIAN-UKRAINIAN I",
    "j": "JE",
    "o": "O",
    "p": "ER",
    "s": "DZE",
    "x": "HA",
    "y": "U",
}
_CYRILLIC_CAPITALS = {"B": "VE", "H": "EN", "K": "KA", "M": "EM", "T": "TE"}
_GREEK_CAPITALS = {
    "A": "ALPHA",
    "B": "BETA",
    "E": "EPSILON",
    "H": "ETA",
    "I": "IOTA",
    "K": "KAPPA",
    "M": "MU",
    "N": "NU",
    "O": "OMICRON",
    "P": "RHO",
    "T": "TAU",
    "X": "CHI",
    "Y": "UPSILON",
    "Z": "ZETA",
}
_NAMES = {
    "CYRILLIC SMALL": _CYRILLIC,
    "CYRILLIC CAPITAL": {k.upper(): name for k, name in _CYRILLIC.items()} | _CYRILLIC_CAPITALS,
    "GREEK SMALL": {"o": "OMICRON"},
    "GREEK CAPITAL": _GREEK_CAPITALS,
}
LATIN_OF = {
    unicodedata.lookup(f"{alphabet} LETTER {name}"): latin
    for alphabet, names in _NAMES.items()
    for latin, name in names.items()
}

_TWINS = "".join(LATIN_OF)
_TO_LATIN = str.maketrans(LATIN_OF)
_TWIN = re.compile(f"[{_TWINS}]")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
# Only letters without a twin say which script a passage is in.
_SURELY_LATIN = regex.compile(rf"(?V1)[\p{{Latin}}--[{''.join(LATIN_OF.values())}]]")
_SURELY_OTHER = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[\p{{Latin}}{_TWINS}]]")
# Characters on either side. A few English names in a Russian sentence must not outweigh it.
_SURROUNDINGS = 200
_LATIN_MAJORITY = 9


def normalise(text: str) -> str:
    """NFKC, straight quotes, plain hyphens, nothing invisible or disguised, and single spaces."""
    text = " ".join(text.split())
    if text.isascii() and text.isprintable():
        return text
    # Most texts have only a few such characters, which show the rules that cannot apply.
    unusual = _PLAIN.sub("", text)
    if _MAYBE_INVISIBLE.search(unusual):
        text = _INVISIBLE.sub("", text)
    if len(unusual) > _MOST_MARKS:
        text = _EXCESS_MARKS.sub(r"\1", text)
    # Before NFKC, which splits a double prime, and after, which yields new dashes.
    text = " ".join(_plain_marks(unicodedata.normalize("NFKC", _plain_marks(text))).split())
    return text if text.isascii() else fold_look_alikes(text)


def _plain_marks(text: str) -> str:
    for mark, plain in _PLAIN_MARKS.items():
        text = text.replace(mark, plain)
    return text


def normalised_positions(text: str, positions: Sequence[int]) -> list[int]:
    """Where each of these offsets into `text` lies in `normalise(text)`."""
    starts, ends, new_starts, new_ends = [0], [0], [0], [0]
    for chunk in re.finditer(r"\S+", text):
        if size := len(normalise(chunk.group())):
            starts.append(chunk.start())
            ends.append(chunk.end())
            new_starts.append(new_ends[-1] + bool(new_ends[-1]))
            new_ends.append(new_starts[-1] + size)
    moved, last = {}, (-1, 0)
    for position in sorted(set(positions)):
        at = bisect_right(starts, position) - 1
        # Chinese has few spaces, so a chunk may hold many positions. Each goes on from the last.
        done, reached = last if last[0] > starts[at] else (starts[at], new_starts[at])
        stop = min(position, ends[at])
        reached += len(normalise(text[done:stop]))
        last = stop, new_ends[at] if stop == ends[at] else min(reached, new_ends[at])
        moved[position] = last[1]
    return [moved[position] for position in positions]


def fold_look_alikes(text: str) -> str:
    """Make look-alikes Latin where the text around is. A plainly foreign word stays as it is."""
    if not _TWIN.search(text):
        return text
    latin, other = (_count_nearby(letters, text) for letters in (_SURELY_LATIN, _SURELY_OTHER))
    is_latin = latin > _LATIN_MAJORITY * other
    if not is_latin.any():
        return text

    def fold(word: Any) -> str:
        folds = is_latin[word.start()] and not _SURELY_OTHER.search(word.group())
        return str(word.group().translate(_TO_LATIN) if folds else word.group())

    return str(_WORD.sub(fold, text))


def _count_nearby(letters: Any, text: str) -> np.ndarray:
    starts = np.array([letter.start() for letter in letters.finditer(text)], dtype=np.int64)
    places = np.arange(len(text))
    return starts.searchsorted(places + _SURROUNDINGS) - starts.searchsorted(places - _SURROUNDINGS)
