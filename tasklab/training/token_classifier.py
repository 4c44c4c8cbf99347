"""What the heads that label a text from its tokens' values share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.context import current
from tasklab.contracts import Form, Tokens
from tasklab.data.rows import Dataset, numbers
from tasklab.data.splitting import hold_out
from tasklab.models.batches import in_batches, token_budget
from tasklab.models.devices import device, send
from tasklab.training.finetuning import FineTuning
from tasklab.training.small_network import SmallNetwork
from tasklab.training.trainer import fit_module

_TRAINER_DEFAULTS = {"max_epochs": 10, "gradient_clip_val": 1.0}


@dataclass(frozen=True)
class _Examples:
    texts: list[np.ndarray]
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def totals(self, model: nn.Module, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        logits = model([self.texts[row] for row in rows])
        labels = send(self.labels[rows], logits.device)
        loss = functional.cross_entropy(logits, labels, reduction="sum")
        return loss, (logits.argmax(dim=1) == labels).sum().float()


class TokenClassifier(SmallNetwork):
    learning_rate: float
    weight_decay: float
    batch_size: int
    validation_share: float
    patience: int

    accepts: ClassVar[tuple[Form, ...]] = ("tokens",)

    def _untrained(self, inputs: int, classes: int) -> nn.Module:
        """It turns a list of texts, each a row of values for each token, into logits."""
        raise NotImplementedError

    def fit(self, features: Sequence[Tokens], rows: Dataset) -> None:
        labels, units, seed = numbers(rows, "label"), numbers(rows, "unit"), current().seed
        parts = hold_out(labels, units, self.validation_share, seed, "head.validation_share")
        texts = list(map(_values, features))
        torch.manual_seed(seed)
        self._network = self._untrained(texts[0].shape[1], int(labels.max()) + 1)
        train, validation = (
            _Examples([texts[row] for row in part], labels[part]) for part in parts
        )
        module = FineTuning(self, self._network, train, validation)
        fit_module(module, _TRAINER_DEFAULTS, patience=self.patience)

    @torch.no_grad()
    def predict_proba(self, features: Sequence[Tokens]) -> np.ndarray:
        network = self._network.to(device(), torch.float32).eval()
        texts = list(map(_values, features))
        found = in_batches(
            [len(text) for text in texts],
            token_budget(),
            lambda batch: network([texts[position] for position in batch]).cpu(),
        )
        logits = torch.stack(found)
        # Without a token there is no evidence, and a tie goes to human.
        logits[[not len(text.values) for text in features]] = 0
        return logits.double().softmax(dim=1).numpy()


def _values(tokens: Tokens) -> np.ndarray:
    """A text without a token gets one of zeros."""
    return tokens.values if len(tokens.values) else np.zeros((1, tokens.values.shape[1]), "f4")
