"""What all attacks share, and those that need no model, after RAID (Dugan et al., 2024)."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from tasklab.text.normalise import LATIN_OF
from tasklab.util.seeds import random_for

# American words that Britain spells otherwise. Each rule: stems,
# the American ending and the British one, and what may follow them.
_RULES = (
    (
        "arm behavi cand clam col demean endeav fav ferv flav harb hon hum lab neighb od parl rig "
        "rum savi sav splend val vap vig",
        ("or", "our"),
        ",s,ed,ing,able,ably,ful,ite,ites,hood,hoods,al",
    ),
    (
        "agon apolog author capital categor central character civil critic custom emphas energ "
        "familiar final general global harmon industrial jeopard legal local maxim memor minim "
        "mobil modern normal optim organ personal popular priorit real recogn revolution scrutin "
        "social special stabil standard summar symbol sympath util visual",
        ("iz", "is"),
        "e,es,ed,ing,er,ers,ation,ations,ational",
    ),
    ("anal catal paral", ("yz", "ys"), "e,es,ed,ing"),
    ("calib cent fib kilomet lit meag somb spect theat", ("er", "re"), ",s"),
    (
        "cance channe counse fue labe leve marve mode quarre signa tota trave",
        ("l", "ll"),
        "ed,ing,er,ers,or,ors,ous",
    ),
    ("defen offen preten", ("se", "ce"), ",s,less"),
    ("catalo dialo", ("g", "gue"), ",s"),
    ("enro fulfi", ("ll", "l"), ",s,ment"),
)
_OTHERS = {
    "aging": "ageing",
    "airplane": "aeroplane",
    "aluminum": "aluminium",
    "cozy": "cosy",
    "gray": "grey",
    "jewelry": "jewellery",
    "judgment": "judgement",
    "math": "maths",
    "maneuver": "manoeuvre",
    "mold": "mould",
    "mom": "mum",
    "plow": "plough",
    "skeptic": "sceptic",
    "skeptical": "sceptical",
    "skepticism": "scepticism",
    "skillful": "skilful",
    "practiced": "practised",
    "practicing": "practising",
}
BRITISH = _OTHERS | {
    stem + american + ending: stem + british + ending
    for stems, (american, british), endings in _RULES
    for stem in stems.split()
    for ending in endings.split(",")
}
_TWINS_OF = {a: [twin for twin, b in LATIN_OF.items() if a == b] for a in LATIN_OF.values()}
_SLIPS = {"ie": "ei", "ei": "ie", "ant": "ent", "ent": "ant", "able": "ible", "ible": "able"}
_SLIP = re.compile(rf"(?<=.)(?:{'|'.join(_SLIPS)}|([a-z])\1)")

QueryScores = Callable[[list[str]], np.ndarray]
"""A detector, as an attack may query it."""


def choose(count: int, strength: float, random: Random) -> Sequence[int]:
    """Which of `count` places to change, in order. A stronger attack changes these and more."""
    seed, wanted = random.getrandbits(64), math.ceil(round(strength * count, 9))
    if wanted == count:
        return range(count)
    return np.sort(np.random.default_rng(seed).permutation(count)[:wanted]).tolist()  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Edit:
    places: re.Pattern[str]
    """With one group: what is replaced."""
    change: Callable[[str, Random], str]
    applies: Callable[[str], bool] | None = None

    def __call__(self, texts: Sequence[str], strength: float, seed: int) -> list[str]:
        return [self._edited(text, strength, random_for(text, seed)) for text in texts]

    def _edited(self, text: str, strength: float, random: Random) -> str:
        parts = self.places.split(text)
        places: Sequence[int] = range(1, len(parts), 2)
        if self.applies:
            places = [place for place in places if self.applies(parts[place])]
        for number in choose(len(places), strength, random):
            parts[places[number]] = self.change(parts[places[number]], random)
        return "".join(parts)


def _twin(letter: str, random: Random) -> str:
    twins = _TWINS_OF[letter]
    return twins[0] if len(twins) == 1 else random.choice(twins)


def _another_number(digits: str, random: Random) -> str:
    """Its last digit differs, so a year is still a year."""
    return digits[:-1] + str((int(digits[-1]) + random.randrange(1, 10)) % 10)


def _british(word: str, _: Random) -> str:
    spelt = BRITISH[word.lower()]
    return spelt.upper() if word.isupper() else word[0] + spelt[1:]


def _misspelt(word: str, random: Random) -> str:
    """A slip of spelling where the word invites one, or else a slip of the fingers."""
    if slip := _SLIP.search(word):
        return word[: slip.start()] + (slip[1] or _SLIPS[slip[0]]) + word[slip.end() :]
    at = 1 + int(random.random() * (len(word) - 2))
    first, second = word[at], word[at + 1]
    typed = (second + first, first, first + first + second)[int(3 * random.random())]
    return word[:at] + typed + word[at + 2 :]


EDITS = {
    "homoglyph": Edit(re.compile(f"([{''.join(sorted(_TWINS_OF))}])"), _twin),
    "zero_width": Edit(re.compile(r"(\w)"), lambda letter, _: letter + "\u200b"),
    "whitespace": Edit(re.compile("( )"), lambda *_: "  "),
    "paragraph": Edit(re.compile(r"(?<=[.!?])( +)(?=\S)"), lambda *_: "\n\n"),
    "case": Edit(re.compile(r"\b(\w)"), lambda letter, _: letter.swapcase(), str.isalpha),
    "article": Edit(re.compile(r"(?<!\S)((?:[Tt]he|[Aa]n?) )(?=\S)"), lambda *_: ""),
    "number": Edit(re.compile("([0-9]+)"), _another_number),
    "british": Edit(re.compile(r"(\w{3,})"), _british, lambda word: word.lower() in BRITISH),
    "misspelling": Edit(re.compile(r"\b([A-Za-z][a-z]{3,})\b"), _misspelt),
}
