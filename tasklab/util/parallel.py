"""Plain Python work on much text, spread over the cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from tasklab.util.console import progress

Value = TypeVar("Value")

# On less text than this, starting the processes takes longer than they save.
PARALLEL_CHARACTERS = 20_000_000
_BLOCK_TEXTS = 1000


def by_blocks(
    work: Callable[[Sequence[str]], Value], texts: Sequence[str], doing: str
) -> Iterator[Value]:
    """What `work` gives for each run of texts, in order. There is always one, even if empty."""
    blocks = [texts[n : n + _BLOCK_TEXTS] for n in range(0, len(texts) or 1, _BLOCK_TEXTS)]
    found: Iterator[Value] = map(work, blocks)
    if sum(map(len, texts)) >= PARALLEL_CHARACTERS:
        from joblib import Parallel, delayed

        found = Parallel(n_jobs=-1, return_as="generator")(map(delayed(work), blocks))
    with progress(total=len(texts), desc=doing, unit=" texts") as bar:
        for value, block in zip(found, blocks, strict=True):
            bar.update(len(block))
            yield value
