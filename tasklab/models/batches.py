"""Batches of texts that suit the device, and that shrink when its memory runs out."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch

from tasklab.errors import UserError
from tasklab.models.devices import device, memory_of

Result = TypeVar("Result")

_TOKENS_A_GIGABYTE = 1024
# More keeps no GPU busier.
_MOST_TOKENS = 65_536


def token_budget(on_cpu: int = 1024, on: torch.device | None = None) -> int:
    """The tokens of one pass. A CPU is fastest while they fit its cache. A GPU wants filling."""
    on = on or device()
    if on.type == "cpu":
        return on_cpu
    return max(on_cpu, min(_MOST_TOKENS, _TOKENS_A_GIGABYTE * memory_of(on) >> 30))


def shard_size(on_cpu: int) -> int | None:
    """For slow work: on a CPU, progress and a kill's loss go in smaller steps than the cache's."""
    return on_cpu if device().type == "cpu" else None


def token_batches(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Positions, longest first, in batches of at most `budget` tokens with their padding."""
    batches: list[list[int]] = []
    for position in sorted(range(len(lengths)), key=lambda p: -lengths[p]):
        if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= budget:
            batches[-1].append(position)
        else:
            batches.append([position])
    return batches


def in_batches(
    lengths: Sequence[int], budget: int, work: Callable[[list[int]], Iterable[Result]]
) -> list[Result]:
    """What `work` gives for each position. Out of memory, the rest go in batches half as large."""
    found: dict[int, Result] = {}
    while left := [position for position in range(len(lengths)) if position not in found]:
        for places in token_batches([lengths[position] for position in left], budget):
            batch = [left[place] for place in places]
            try:
                found |= dict(zip(batch, work(batch), strict=True))
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise UserError(
                        "The GPU has too little memory for even one text. Use a smaller model, "
                        "fewer tokens or precision=bfloat16, or free the GPU of other work."
                    ) from error
                budget = len(batch) * lengths[batch[0]] // 2
                break
    return [found[position] for position in range(len(lengths))]


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS and cuBLAS raise a plain RuntimeError."""
    signs = ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)
