"""Labels and names as people type them, and which of them say who wrote a text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

Key = int | str

HUMAN_NAMES = frozenset({"human", "humans", "human written", "human text"})
MACHINE_NAMES = frozenset(
    {"machine", "machine generated", "machine text", "ai", "ai generated", "generated", "llm"}
)
YES: frozenset[Key] = frozenset({1, "true", "yes"})
NO: frozenset[Key] = frozenset({0, "false", "no"})
_HUMAN_FLAG = re.compile(r"(is ?)?(human|real)( ?written| ?authored)?")
_MACHINE_FLAG = re.compile(r"(is ?)?(generated|(ai|machine|llm|fake)( ?generated| ?written)?)")
_MAYBE_A_PERSON = re.compile(
    r"(?<![a-z])(human|person|people|student|pupil|learner|teacher|author|writer|native|expert|real"
    r"|authentic|genuine|original|mixed|unknown|unsure|unclear|none|null|nan|n/?a)s?(?![a-z])"
)
_PLAIN_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,30})(?:[.,]0+)?")
_DECIMAL = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")


def as_integer(value: object) -> int | None:
    """1, 1.0, "1" and "1.0" are all 1. Anything else, "007" and True included, is None."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    if isinstance(value, str):
        plain = _PLAIN_INTEGER.fullmatch(value.strip())
        return int(plain.group(1)) if plain else None
    return value if type(value) is int else None


def as_name(value: object) -> str | None:
    if value is None:
        return None
    number = as_integer(value)
    return str(value if number is None else number).strip()


def label_key(label: object) -> Key:
    """What two spellings of one label share."""
    return label if type(label) is int else _key_of(str(label))


@lru_cache(maxsize=4096)
def _key_of(label: str) -> Key:
    number = as_integer(float(label) if _DECIMAL.fullmatch(label.strip()) else label)
    if number is not None:
        return number
    plain = unicodedata.normalize("NFKC", label).casefold().strip().removesuffix(".")
    return " ".join(plain.replace("_", " ").replace("-", " ").split())


def in_order(keys: Iterable[Key]) -> list[Key]:
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


def in_one_spelling(names: Iterable[str]) -> list[str]:
    """Each name as it was first spelt."""
    first: dict[Key, str] = {}
    return [first.setdefault(label_key(name), name) for name in names]


def may_name_a_person(key: Key) -> bool:
    """Such as `student`, `human_toefl` or `unknown`, which must not pass for a generator."""
    return bool(_MAYBE_A_PERSON.search(str(key)))


def may_flag_humans(column: str) -> bool:
    """Whether a 1 might mean human in a column of this name, such as `by_student` or `not_ai`."""
    name = label_key(column)
    return may_name_a_person(name) or bool(re.search(r"human|real|hand|^(is ?)?no[nt]", str(name)))


def yes_means_machine(column: str) -> bool | None:
    """Of a column of yes and no, by its name: True for `is_ai`, False for `is_human`."""
    name = str(label_key(column))
    return True if _MACHINE_FLAG.fullmatch(name) else False if _HUMAN_FLAG.fullmatch(name) else None
