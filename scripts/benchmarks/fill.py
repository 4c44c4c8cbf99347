"""Filling the cache from an encoder that does nothing, beside ten times a tenth as many texts."""

from collections.abc import Iterator

import numpy as np

from benchmarks.common import Inputs, Timing, timed
from tasklab.cache import TextCache


def seconds_for(count: int) -> float:
    texts = [f"text {number}" for number in range(count)]
    cache = TextCache("fill", count)
    return timed(lambda: cache.get(texts, lambda new: np.zeros((len(new), 4), np.float32)))[0]


def measure(_: Inputs) -> Iterator[Timing]:
    for count in (120_000, 1_000_000):
        yield Timing(f"{count:,} texts", 10 * seconds_for(count // 10), seconds_for(count))
