"""What the heads that tag tokens share: targets, and a loss in which each text counts alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Tokens
from tasklab.data.rows import numbers
from tasklab.data.splitting import hold_out
from tasklab.errors import require
from tasklab.models.devices import device
from tasklab.training.finetuning import padded

# The share of random crops that are made to hold the boundary. The rest teach that a window may
# be all human or all machine, as most windows of a long text are.
_AROUND_BOUNDARY = 0.8
_SHORTEST_CROP = 32


@dataclass(frozen=True)
class Tagged:
    """`model(inputs)` must give a padded row of log-odds for each of a list of inputs."""

    inputs: list[np.ndarray]
    human_tokens: list[int]
    window: int | None = None
    """The most tokens that the model reads. With it, training cuts each text anew every time."""

    def __len__(self) -> int:
        return len(self.inputs)

    def totals(self, model: Any, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        on = next(model.parameters()).device
        if not len(rows):
            return torch.zeros((), device=on), torch.zeros((), device=on)
        crops = [(row, self._crop(row, model.training)) for row in rows]
        logits = model([self.inputs[row][crop.start : crop.stop] for row, crop in crops])
        is_machine = [np.array(crop) >= self.human_tokens[row] for row, crop in crops]
        targets, mask = padded(is_machine, on)
        shares = mask / mask.sum(dim=1, keepdim=True)
        losses = functional.binary_cross_entropy_with_logits(
            logits, targets.float(), reduction="none"
        )
        return (losses * shares).sum(), (((logits > 0) == targets) * shares).sum()

    def _crop(self, row: int, is_training: bool) -> range:
        total, boundary = len(self.inputs[row]), self.human_tokens[row]
        size = min(total, self.window or total)
        if not (is_training and self.window):
            start = min(max(boundary - size // 2, 0), total - size)
            return range(start, start + size)
        size = _draw(min(_SHORTEST_CROP, size), size)
        low, high = 0, total - size
        if torch.rand(()) < _AROUND_BOUNDARY:
            low, high = max(low, boundary - size), min(high, boundary)
        start = _draw(low, high)
        return range(start, start + size)


def _draw(low: int, high: int) -> int:
    return int(torch.randint(low, high + 1, ()))


@torch.no_grad()
def scored(network: Any, texts: Sequence[Tokens], pick: Callable[[Any], Tensor]) -> list[Tokens]:
    """`pick` takes a text's log-odds from what a small network gives for that text alone."""
    network.to(device(), torch.float32).eval()
    return [
        Tokens(offsets, pick(network([values])).cpu().numpy() if len(values) else np.empty(0))
        for offsets, values in texts
    ]


def split_tagged(
    texts: Sequence[Tokens], rows: Any, share: float, window: int | None = None
) -> list[Tagged]:
    """The examples to train on, and those to validate on."""
    human_ends, units = numbers(rows, "label"), numbers(rows, "unit")
    usable = np.flatnonzero([len(text.values) for text in texts])
    require(len(usable), "No training text has a token to tag.")
    strata, seed = np.zeros(len(usable)), current().seed
    return [
        Tagged(
            [texts[row].values for row in usable[part]],
            [int((texts[row].offsets[:, 1] <= human_ends[row]).sum()) for row in usable[part]],
            window,
        )
        for part in hold_out(strata, units[usable], share, seed, "head.validation_share")
    ]
