"""The last states of a frozen encoder, such as BERT, and the pass that a classifier shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from tasklab.cache import TextCache
from tasklab.context import current
from tasklab.errors import require
from tasklab.features.pretrained import PREFIX, Pretrained
from tasklab.models import devices
from tasklab.models.devices import in_batches, send, token_budget
from tasklab.models.hub import MODEL, REVISION, Snapshot
from tasklab.models.pretrained import MAX_LENGTH, PRECISION, FrozenModel, check_length, config_of
from tasklab.util.settings import choice, setting


@dataclass
class Encoder(Pretrained):
    model: str = MODEL("google-bert/bert-base-uncased")
    revision: str | None = REVISION()
    pooling: Literal["mean", "first"] = setting(
        "mean",
        "Which tokens' states to use.",
        choice("mean", "first"),
        shown=True,
    )
    max_length: int = MAX_LENGTH(256)
    prefix: str = PREFIX()
    precision: str = PRECISION()

    node = "encoder"
    version = 1

    @property
    def short_name(self) -> str:
        return Path(self.model).name

    def prepare(self) -> dict[str, Any]:
        require(
            not config_of(self._snapshot, "encoder.model").is_encoder_decoder,
            f"encoder.model: {self.model} has a decoder too. Name an encoder, such as BERT.",
        )
        check_length(self._snapshot, self.max_length, "encoder")
        return super().prepare()

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        texts = [f"{self.prefix}{text}" for text in texts]
        return encode(
            self._snapshot, texts, self.pooling, self.max_length, self._precision, "encoder"
        )


Output = Literal["logits", "first", "mean", "layers"]


def encode(
    model: Snapshot, texts: Sequence[str], output: Output, max_length: int, precision: str, key: str
) -> np.ndarray:
    """A classifier's logits, or an encoder's last states: the first token's, or their mean.

    `layers` is that mean for the embeddings and for each layer, side by side.
    """
    kind = "classifier" if output == "logits" else "encoder"
    cache = TextCache(kind, [model.revision, output, max_length, devices.arithmetic_of(precision)])
    run = partial(_run, FrozenModel(model, key), output, max_length, precision)
    stored = np.stack(cache.get(texts, run))
    current().tally(
        f"{key}: texts longer than {max_length} tokens, and so cut",
        [text for text, is_cut in zip(texts, stored[:, -1], strict=True) if is_cut],
    )
    return stored[:, :-1]


@torch.inference_mode()
def _run(
    model: FrozenModel, output: Output, max_length: int, precision: str, texts: list[str]
) -> list[np.ndarray]:
    """The last value of each row says whether its text was cut."""
    auto_class = "AutoModelForSequenceClassification" if output == "logits" else "AutoModel"
    network, tokenizer = model.network(auto_class, precision), model.tokenizer
    encoded = tokenizer(texts, truncation=True, max_length=max_length)["input_ids"]
    longer = tokenizer(texts, truncation=True, max_length=max_length + 1)["input_ids"]
    # A decoder's tokenizer adds no special tokens, so an empty text would have none.
    tokens = [torch.tensor(ids or [tokenizer.eos_token_id]) for ids in encoded]
    padding, on = getattr(network.config, "pad_token_id", None), devices.device()

    def run(batch: list[int]) -> Iterator[np.ndarray]:
        padded = send(pad_sequence([tokens[p] for p in batch], True, padding or 0), on)
        mask = send(pad_sequence([torch.ones_like(tokens[p]) for p in batch], True), on)
        every = output == "layers"
        result = network(input_ids=padded, attention_mask=mask, output_hidden_states=every)
        values = (torch.cat(result.hidden_states, dim=2) if every else result[0]).float()
        if output == "first":
            values = values[:, 0]
        elif output != "logits":
            values = (values * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        for position, row in zip(batch, values.cpu().numpy(), strict=True):
            yield np.append(row, np.float32(len(longer[position]) > max_length))

    with devices.matrix_products(precision):
        return in_batches(list(map(len, tokens)), 0 if padding is None else token_budget(), run)
