"""A learnt test for a change of writer: at each token, the odds of a change there against none."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.contracts import Tokens
from tasklab.models.devices import send
from tasklab.training.batches import padded
from tasklab.training.heads import LEARNING_RATE, WIDTH, Standardising
from tasklab.training.tagging import SmallTagger, Tagged
from tasklab.util.settings import setting, whole

# Generators depart from people in several ways, and each has a score of its own.
_WAYS = 3
_LARGEST_DEVIATION = 5
# The share of crops that hold no change, on each side of it; and of the rest, that start late.
_UNCHANGED, _LATE = 0.15, 0.4
_SHORTEST, _LONGEST = 10, 400


class ChangeTest(nn.Module):
    """Only differences within a text count, since every level varies with the domain."""

    def __init__(self, columns: int, inputs: int, width: int) -> None:
        super().__init__()
        self.columns = columns
        self.scores = nn.Sequential(
            nn.Conv1d(columns, width, 1), nn.GELU(), nn.Conv1d(width, _WAYS + 1, 1)
        )
        # What the few tokens around a place say, such as that a sentence starts there.
        self.local = nn.Sequential(
            nn.Conv1d(inputs, width, 5, padding=2), nn.GELU(), nn.Conv1d(width, 1, 1)
        )
        self.log_step = nn.Parameter(torch.full((_WAYS, 1), math.log(0.3)))
        self.log_spread = nn.Parameter(torch.full((_WAYS, 1), math.log(0.05)))

    def forward(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """For each token, the log-odds of a change at it; and, alone, that a machine wrote it."""
        scores, alone = self.scores(values[:, : self.columns]).float().split(_WAYS, dim=1)
        count, before = mask.sum(dim=2, keepdim=True), mask.cumsum(dim=2) - mask
        centred = 0.3 * (scores - (scores * mask).sum(dim=2, keepdim=True) / count) * mask
        after, size = centred.flip(2).cumsum(dim=2).flip(2), before * (count - before) / count
        # After the Bayes factor of a step upwards, whose height varies from text to text.
        step, spread = self.log_step.exp(), self.log_spread.exp()
        fit = step * after - 0.15 * step**2 * size + spread * after * after.abs() / 2
        factors = fit / (1 + spread * size) - torch.log1p(spread * size) / 2
        return factors.logsumexp(dim=1) + self.local(values)[:, 0].float(), alone[:, 0]


class Network(Standardising):
    def __init__(self, inputs: int, settings: ChangePointHead) -> None:
        super().__init__(inputs)
        sizes = inputs, min(settings.core, inputs)
        self.tests = nn.ModuleList(ChangeTest(columns, inputs, settings.width) for columns in sizes)

    def fit_scale(self, values: np.ndarray) -> None:
        rows = torch.from_numpy(values).float()
        self.mean, self.scale = rows.mean(dim=0), rows.std(dim=0) + 1e-3

    def forward(self, texts: Sequence[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
        """What each test gives, stacked, and which tokens are no padding."""
        values, real = padded(texts, self.mean.device)
        scaled = ((values - self.mean) / self.scale).clamp(-_LARGEST_DEVIATION, _LARGEST_DEVIATION)
        mask = real[:, None].float()
        of_tests = [test(scaled.mT * mask, mask) for test in cast(Iterable[ChangeTest], self.tests)]
        changes, alone = map(torch.stack, zip(*of_tests, strict=True))
        return changes, alone, real


class _Crops(Tagged):
    """Each text is cut anew on both sides, so that a boundary's place teaches nothing."""

    def totals(self, model: Network, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        seed = int(torch.randint(2**31, ())) if model.training else 0
        random = np.random.default_rng(seed)
        crops = [_crop(len(self.inputs[row]), self.human_tokens[row], random) for row in rows]
        pairs = list(zip(rows, crops, strict=True))
        changes, alone, real = model([self.inputs[row][c.start : c.stop] for row, c in pairs])
        starts = [self.human_tokens[row] - crop.start for row, crop in pairs]
        # Class 0 is no change, and the others are the crop's places.
        places = [(n + 1) * (0 <= n < len(crop)) for n, crop in zip(starts, crops, strict=True)]
        targets, count = send(places, real.device), real.sum(dim=1, keepdim=True)
        logits = functional.pad((changes - count.log()).masked_fill(~real, -torch.inf), (1, 0))
        loss = sum(functional.cross_entropy(one, targets, reduction="sum") for one in logits)
        is_machine = real.cumsum(dim=1) > send(starts, real.device)[:, None]
        errors = functional.softplus(torch.where(is_machine, -alone, alone))
        right = (logits.mean(dim=0).argmax(dim=1) == targets).sum().float()
        return loss + (errors * real / count).sum(), right


def _crop(total: int, boundary: int, random: np.random.Generator) -> range:
    size, kind = int(_SHORTEST * (_LONGEST / _SHORTEST) ** random.random()), random.random()
    if boundary >= total or (kind < _UNCHANGED and boundary >= _SHORTEST):
        return range(boundary)
    if kind < 2 * _UNCHANGED and total - boundary > _SHORTEST + 2:
        start = int(random.integers(boundary + 2, total - _SHORTEST))
        return range(start, min(total, start + 2 * size))
    start = int(random.integers(boundary + 1)) if random.random() < _LATE else 0
    return range(start, min(total, boundary + size))


@dataclass(kw_only=True)
class ChangePointHead(SmallTagger):
    width: int = WIDTH(24)
    core: int = setting(6, "How many features the smaller of its two networks reads.", whole())
    learning_rate: float = LEARNING_RATE(0.01)

    examples_class = _Crops
    network_class = Network
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 20}
    version: ClassVar[int] = 1

    def score_changes(self, features: Sequence[Tokens]) -> list[Tokens]:
        return self._scored(features, lambda outputs: outputs[0].mean(dim=0)[0])

    def score_tokens(self, features: Sequence[Tokens]) -> list[Tokens]:
        return self._scored(features, lambda outputs: outputs[1].mean(dim=0)[0])
