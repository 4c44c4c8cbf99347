"""What the heads that tag tokens share: their examples, their loss, and the small taggers' base."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Tokens
from tasklab.data.corpus import hold_out
from tasklab.data.rows import Dataset, numbers
from tasklab.errors import require
from tasklab.models.devices import device
from tasklab.training.batches import padded
from tasklab.training.heads import PATIENCE, TorchHead

# The share of random crops that are made to hold the boundary. The rest teach that a window may
# be all human or all machine, as most windows of a long text are.
_AROUND_BOUNDARY = 0.8
_SHORTEST_CROP = 32


def tagging_totals(logits: Tensor, is_machine: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Each text's mean loss and share of right tokens, summed over the texts."""
    targets, mask = padded(is_machine, logits.device)
    shares = mask / mask.sum(dim=1, keepdim=True).clamp(min=1)
    losses = functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none")
    return (losses * shares).sum(), (((logits > 0) == targets) * shares).sum()


@dataclass(frozen=True)
class Tagged:
    """Each text counts alike. `model(inputs)` must give each input a padded row of log-odds."""

    inputs: list[np.ndarray]
    human_tokens: list[int]
    window: int | None = None
    """The most tokens that the model reads. With it, training cuts each text anew every time."""

    def __len__(self) -> int:
        return len(self.inputs)

    def totals(self, model: Any, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        crops = [(row, self._crop(row, model.training)) for row in rows]
        logits = model([self.inputs[row][crop.start : crop.stop] for row, crop in crops])
        is_machine = [np.array(crop) >= self.human_tokens[row] for row, crop in crops]
        return tagging_totals(logits, is_machine)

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


@dataclass(kw_only=True)
class SmallTagger(TorchHead):
    """Trains a network of its own on the tokens' values."""

    patience: int = PATIENCE(10)

    network_class: ClassVar[Any]
    """A `Standardising` one, made from the number of a token's values, and the head."""
    examples_class: ClassVar[type[Tagged]] = Tagged

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        parts = split_tagged(features, rows, self.validation_share)
        train, validation = (self.examples_class(one.inputs, one.human_tokens) for one in parts)
        torch.manual_seed(current().seed)
        self._network = self.network_class(train.inputs[0].shape[1], self)
        self._network.fit_scale(np.concatenate(train.inputs))
        self._fit_examples(train, validation)

    def score_tokens(self, features: Sequence[Tokens]) -> list[Tokens]:
        return self._scored(features, lambda logits: logits[0])

    @torch.no_grad()
    def _scored(self, texts: Sequence[Tokens], pick: Callable[[Any], Tensor]) -> list[Tokens]:
        """`pick` takes a text's log-odds from what the network gives for that text alone."""
        network = self._network.to(device(), torch.float32).eval()
        return [
            Tokens(offsets, pick(network([values])).cpu().numpy() if len(values) else np.empty(0))
            for offsets, values in texts
        ]

    def _network_for(self, weights: dict[str, Tensor]) -> Any:
        return self.network_class(len(weights["mean"]), self)
