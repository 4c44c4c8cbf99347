"""Counting the texts that were cut, or otherwise not treated like the rest."""

from collections.abc import Iterable, Mapping

from tasklab.util.hashing import split_keys, text_key


class Tallies:
    def __init__(self) -> None:
        self._texts: dict[str, set[bytes]] = {}

    def add(self, description: str, texts: Iterable[str]) -> None:
        self._texts.setdefault(description, set()).update(map(text_key, texts))

    def stored(self) -> dict[str, str]:
        return {what: b"".join(sorted(keys)).hex() for what, keys in self._texts.items()}

    def add_stored(self, stored: Mapping[str, str]) -> None:
        for description, joined in stored.items():
            self._texts.setdefault(description, set()).update(split_keys(bytes.fromhex(joined)))

    def counts(self) -> dict[str, int]:
        return {description: len(texts) for description, texts in self._texts.items()}


def tally_lines(counts: dict[str, int]) -> list[str]:
    return [f"{description}: {count:,}." for description, count in counts.items() if count]
