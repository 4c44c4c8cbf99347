"""A fine-tuned token classifier, which slides over texts longer than its context."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tasklab.contracts import Tokens
from tasklab.data.rows import Dataset
from tasklab.errors import require
from tasklab.models.devices import send
from tasklab.models.hub import MODEL, REVISION, Snapshot, fetch_model
from tasklab.models.pretrained import MAX_LENGTH, config_of, special_tokens, tokenised, tokenizer_of
from tasklab.training.batches import attention_mask, padded, passes_over
from tasklab.training.heads import BATCH_SIZE, LEARNING_RATE, FineTuned
from tasklab.training.tagging import split_tagged

_KEY = "head.model"


class Network(nn.Module):
    def __init__(self, classifier: Any, tokenizer: Any) -> None:
        super().__init__()
        self.classifier = classifier
        self.opening, self.closing = (np.array(ids, np.int64) for ids in special_tokens(tokenizer))
        self.padding = tokenizer.pad_token_id or 0

    def forward(self, windows: Sequence[np.ndarray]) -> Tensor:
        on, longest = self.classifier.device, max(map(len, windows))
        inputs = [np.concatenate([self.opening, window, self.closing]) for window in windows]
        passes, of_passes = passes_over(inputs, on), []
        for positions in passes:
            tokens, mask = padded([inputs[position] for position in positions], on, self.padding)
            seen = attention_mask(self.classifier, mask, (len(inputs[p]) for p in positions))
            logits = self.classifier(input_ids=tokens, attention_mask=seen).logits.float()
            odds = (logits[..., 1] - logits[..., 0])[:, len(self.opening) :][:, :longest]
            of_passes.append(functional.pad(odds, (0, longest - odds.shape[1])))
        return torch.cat(of_passes)[send(np.concatenate(passes).argsort(), on)]


@dataclass
class TokenTagger(FineTuned):
    model: str = MODEL("distilbert/distilroberta-base")
    revision: str | None = REVISION()
    max_length: int = MAX_LENGTH(256)
    _: KW_ONLY
    learning_rate: float = LEARNING_RATE(6e-5)
    batch_size: int = BATCH_SIZE(8)

    trainer_defaults: ClassVar[Mapping[str, Any]] = {"max_epochs": 5, "gradient_clip_val": 1.0}
    version: ClassVar[int] = 1

    def _check_model(self, snapshot: Snapshot) -> None:
        from transformers import MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING

        require(
            type(config_of(snapshot, _KEY)) in MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING
            and tokenizer_of(snapshot, _KEY).is_fast,
            f"head.model: {self.model} cannot tag tokens, or gives no character offsets. Name an "
            "encoder, such as FacebookAI/roberta-base.",
        )

    def fit(self, features: Sequence[str], rows: Dataset) -> None:
        self._open(fetch_model(self.model, self.revision, _KEY).folder, num_labels=2)
        # A few thousand texts say little about most tokens, and this table is half the model.
        self._network.classifier.get_input_embeddings().requires_grad_(False)
        tokens = self._tokenise(features)
        self._fit_examples(*split_tagged(tokens, rows, self.validation_share, self._room()))

    @torch.no_grad()
    def score_tokens(self, features: Sequence[str]) -> list[Tokens]:
        """Windows overlap by a quarter or more. A token counts most where it is most central."""
        network, room = self._network.float(), self._room()
        texts = self._tokenise(features)
        windows = [
            (number, slice(start, start + room))
            for number, text in enumerate(texts)
            for start in _starts(len(text.values), room)
        ]
        sums = [np.zeros((2, len(text.values))) for text in texts]
        inputs = [texts[number].values[span] for number, span in windows]
        lengths = [len(window) + self.max_length - room for window in inputs]
        logits = self._predicted(
            lengths, lambda batch: network([inputs[p] for p in batch]).cpu().numpy()
        )
        for (number, span), window, row in zip(windows, inputs, logits, strict=True):
            weights = np.bartlett(len(window) + 2)[1:-1]
            sums[number][:, span] += [weights * row[: len(window)], weights]
        return [Tokens(text.offsets, s[0] / s[1]) for text, s in zip(texts, sums, strict=True)]

    def save(self, folder: Path) -> None:
        super().save(folder)
        self._network.classifier.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._open(folder, use_safetensors=True)

    def _open(self, folder: Path, **options: Any) -> None:
        from transformers import AutoModelForTokenClassification as Tagging

        classifier, _ = self._load_model(Tagging, folder, dtype=torch.float32, **options)
        self._network = Network(classifier, self._tokenizer)

    def _room(self) -> int:
        return self.max_length - len(self._network.opening) - len(self._network.closing)

    def _tokenise(self, texts: Sequence[str]) -> list[Tokens]:
        return list(tokenised(self._tokenizer, texts))


def _starts(total: int, room: int) -> list[int]:
    spare = max(total - room, 0)
    count = 1 + -(-spare // max(1, room * 3 // 4)) if total else 0
    return [round(start) for start in np.linspace(0, spare, count)]
