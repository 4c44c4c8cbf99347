"""Labels and names as people type them, and what a name says of who wrote a text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

Key = int | str

HUMAN_NAMES = frozenset({"human", "humans", "human written", "human text"})
MACHINE_NAMES = frozenset(
    {"machine", "machine generated", "machine text", "ai", "ai generated", "generated", "llm"}
)
_GENERATOR = re.compile(
    r"(?:^|[ /])(?:chat ?|distil|instruct|text )?"
    r"(?:gpt|davinci|claude|gemini|gemma|llama|mi[sx]tral|qwen|deepseek|bloomz|cohere|flan ?t5"
    r"|openai|smollm|vicuna)(?![a-z])"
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


def in_one_spelling(names: Iterable[str]) -> list[str]:
    """Each name as it was first spelt."""
    first: dict[Key, str] = {}
    return [first.setdefault(label_key(name), name) for name in names]


@lru_cache(maxsize=4096)
def names_a_machine(name: Key) -> bool | None:
    """Of a `label_key`: False for a human, and None if it names neither."""
    if name in HUMAN_NAMES:
        return False
    return True if name in MACHINE_NAMES or _GENERATOR.search(str(name)) else None
