"""Values that every fold needs for the same texts, computed once in a run."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from tasklab.context import remember
from tasklab.util.hashing import text_key

Value = TypeVar("Value")


def per_text(
    name: Hashable, texts: Sequence[str], compute: Callable[[list[str]], Iterable[Value]]
) -> list[Value]:
    """`compute` gets only the texts that are new under `name`, which must cover its settings."""
    known: dict[bytes, Value] = remember(("per text", name), dict)
    keys = [text_key(text) for text in texts]
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
        known |= zip(new, compute(list(new.values())), strict=True)
    return [known[key] for key in keys]
