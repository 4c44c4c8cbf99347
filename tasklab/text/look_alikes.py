"""Cyrillic and Greek letters that print exactly like Latin ones."""

import re
import unicodedata
from typing import Any

import numpy as np
import regex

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


def fold_look_alikes(text: str) -> str:
    """Make them Latin where the text around is. A word that is plainly foreign stays as it is."""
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
    found = np.array([letter.start() for letter in letters.finditer(text)], dtype=np.int64)
    places = np.arange(len(text))
    return found.searchsorted(places + _SURROUNDINGS) - found.searchsorted(places - _SURROUNDINGS)
