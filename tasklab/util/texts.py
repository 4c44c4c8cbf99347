"""Work on many texts: each once in a run, spread over the cores, and counted."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from tasklab.context import memoised
from tasklab.util.console import progress
from tasklab.util.hashing import split_keys, text_key

Value = TypeVar("Value")

# On less text than this, starting the processes takes longer than they save.
PARALLEL_CHARACTERS = 20_000_000
_BLOCK_TEXTS = 1000


def per_text(
    name: Hashable, texts: Sequence[str], compute: Callable[[list[str]], Iterable[Value]]
) -> list[Value]:
    """`compute` gets only the texts that are new under `name`, which must cover its settings."""
    known: dict[bytes, Value] = memoised(("per text", name), dict)
    keys = [text_key(text) for text in texts]
    if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
        known |= zip(new, compute(list(new.values())), strict=True)
    return [known[key] for key in keys]


def by_blocks(
    work: Callable[[Sequence[str]], Value], texts: Sequence[str], doing: str
) -> Iterator[Value]:
    """What `work` gives for each run of texts, in order. There is always one, even if empty."""
    blocks = [texts[n : n + _BLOCK_TEXTS] for n in range(0, len(texts) or 1, _BLOCK_TEXTS)]
    values: Iterator[Value] = map(work, blocks)
    if sum(map(len, texts)) >= PARALLEL_CHARACTERS:
        from joblib import Parallel, delayed

        values = Parallel(n_jobs=-1, return_as="generator")(map(delayed(work), blocks))
    with progress(total=len(texts), desc=doing, unit=" texts") as bar:
        for value, block in zip(values, blocks, strict=True):
            bar.update(len(block))
            yield value


class Tallies:
    """Counts the texts that were cut, or otherwise not treated like the rest."""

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
