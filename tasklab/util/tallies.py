"""Counting the texts that were cut, or otherwise not treated like the rest."""

from collections.abc import Iterable

from tasklab.util.hashing import text_key


class Tallies:
    def __init__(self) -> None:
        self._texts: dict[str, set[bytes]] = {}

    def add(self, description: str, texts: Iterable[str]) -> None:
        self._texts.setdefault(description, set()).update(map(text_key, texts))

    def counts(self) -> dict[str, int]:
        return {description: len(texts) for description, texts in self._texts.items()}


def tally_lines(counts: dict[str, int]) -> list[str]:
    return [f"{description}: {count:,}." for description, count in counts.items() if count]
