import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tasklab.data.corpus import Corpus

Result = TypeVar("Result")


@dataclass(frozen=True)
class Inputs:
    corpus: Corpus
    folder: Path
    glove: Path


@dataclass(frozen=True)
class Timing:
    work: str
    usual: float
    ours: float
    agreement: str
    agrees: bool


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The seconds of the quickest repeat, and the result of the last."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
