"""What a component may ask about the run that it is part of."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from platformdirs import user_cache_path

Value = TypeVar("Value")


def default_cache_dir() -> Path:
    return Path(os.environ.get("TASKLAB_CACHE") or user_cache_path("tasklab")).expanduser()


def _discard(*_: object) -> None:
    """Outside a run nobody collects curves or notes."""


@dataclass(frozen=True)
class Context:
    seed: int = 0
    split_seed: int = 0
    cache_dir: Path = field(default_factory=default_cache_dir)
    trainer: Mapping[str, Any] = field(default_factory=dict)
    """Arguments for Lightning's Trainer."""
    stage: str = "fit"
    """Names the current fit in progress bars: `fold1`, `refit`."""
    checkpoint_dir: Path | None = None
    """Outlives a kill, and belongs to the current fit alone."""
    log: Callable[[Mapping[str, float]], None] = _discard
    """Adds one point to the current fit's training curves."""
    note: Callable[[str], None] = _discard
    """Tells the user, and the record, something that bears on the result."""
    tally: Callable[[str, Iterable[str]], None] = _discard
    """Counts the texts of which something is true, each once however many folds meet it."""
    memo: dict[Hashable, Any] = field(default_factory=dict)
    """Frozen values that the folds share, released when the run ends."""


_active: ContextVar[Context | None] = ContextVar("tasklab_context", default=None)


def current() -> Context:
    return _active.get() or Context()


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    token = _active.set(replace(current(), **changes))
    try:
        yield
    finally:
        _active.reset(token)


def memoised(key: Hashable, make: Callable[[], Value]) -> Value:
    """What `make` returns, made once in a run."""
    memo = current().memo
    if key not in memo:
        memo[key] = make()
    return cast(Value, memo[key])
