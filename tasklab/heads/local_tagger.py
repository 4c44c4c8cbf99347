"""A small tagger that judges each token by the mean statistics of the tokens around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Tokens
from tasklab.data.rows import Dataset, column, numbers, spans_of, take, with_column
from tasklab.data.task import HUMAN
from tasklab.text.segments import first_words
from tasklab.training.batches import padded
from tasklab.training.heads import BATCH_SIZE, DROPOUT, LEARNING_RATE, WIDTH, Standardising
from tasklab.training.tagging import SmallTagger
from tasklab.util.settings import setting, whole

# The means are over so many tokens on each side.
_REACHES = (20, 60)
_TRAINING_WORDS = 150
# For a token without features. It must outweigh another tagger that is sure of a machine.
_NO_EVIDENCE = -15.0


class Network(Standardising):
    def __init__(self, inputs: int, settings: "LocalTagger") -> None:
        super().__init__(inputs)
        width = settings.width
        self.embed = nn.Sequential(nn.Conv1d(inputs, width, 3, padding=1), nn.GELU())
        self.judge = nn.Sequential(
            nn.Conv1d(len(_REACHES) * width, width, 1),
            nn.GELU(),
            nn.Dropout1d(settings.dropout),
            nn.Conv1d(width, 1, 1),
        )

    def forward(self, texts: Sequence[np.ndarray]) -> Tensor:
        values, real = padded(texts, self.mean.device)
        mask = real[:, None].float()
        hidden = self.embed(((values - self.mean) / self.scale).mT * mask) * mask
        means = [_summed(hidden, reach) / _summed(mask, reach).clamp(min=1) for reach in _REACHES]
        logits: Tensor = self.judge(torch.cat(means, dim=1))[:, 0].float()
        return logits


def _summed(values: Tensor, reach: int) -> Tensor:
    totals = functional.pad(values.double(), (reach + 1, reach)).cumsum(dim=2)
    return (totals[..., 2 * reach + 1 :] - totals[..., : -2 * reach - 1]).float()


@dataclass(kw_only=True)
class LocalTagger(SmallTagger):
    """It learns from texts of one writer. No input names a word, so a sample of them will do."""

    width: int = WIDTH(64)
    max_rows: int = setting(2400, "The most training rows to use.", whole(4))
    dropout: float = DROPOUT(0.1)
    learning_rate: float = LEARNING_RATE(5e-3)
    batch_size: int = BATCH_SIZE(32)

    is_binary: ClassVar[bool] = True
    finds_passages: ClassVar[bool] = True
    network_class = Network
    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 40, "gradient_clip_val": 1.0}
    version: ClassVar[int] = 1

    def sample(self, rows: Dataset) -> Dataset:
        spans = spans_of(rows)
        order = np.random.default_rng(current().seed).permutation(len(rows))
        order = order[[not spans[row] for row in order]]
        is_human = numbers(rows, "label")[order] == HUMAN
        sides = [order[side][: self.max_rows // 2] for side in (is_human, ~is_human)]
        rows = take(rows, np.sort(np.concatenate(sides)))
        starts = [first_words(text, _TRAINING_WORDS) for text in column(rows, "text")]
        return with_column(rows, "text", starts)

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        # As boundaries: the machine starts after all of a human's characters, or before any.
        lengths = np.array([len(text) for text in column(rows, "text")])
        rows = with_column(rows, "label", lengths * (numbers(rows, "label") == HUMAN))
        super().fit(list(map(_defined, features)), rows)

    def score_tokens(self, features: Sequence[Tokens]) -> list[Tokens]:
        texts = super().score_tokens(list(map(_defined, features)))
        whole_texts = [
            Tokens(one.offsets, np.full(len(one.values), _NO_EVIDENCE)) for one in features
        ]
        for whole_text, text, own in zip(whole_texts, texts, features, strict=True):
            whole_text.values[_is_defined(own)] = text.values
        return whole_texts


def _is_defined(tokens: Tokens) -> np.ndarray:
    return np.asarray(~np.isnan(tokens.values).any(axis=1))


def _defined(tokens: Tokens) -> Tokens:
    return Tokens(*(part[_is_defined(tokens)] for part in tokens))
