"""The last states of a frozen encoder, such as BERT."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tasklab.errors import require
from tasklab.features.frozen_pass import encode
from tasklab.features.pretrained import PREFIX, Pretrained
from tasklab.models.hub import MODEL, REVISION
from tasklab.models.pretrained import MAX_LENGTH, PRECISION, check_length, config_of
from tasklab.util.settings import choice, setting


@dataclass
class Encoder(Pretrained):
    model: str = MODEL("google-bert/bert-base-uncased")
    revision: str | None = REVISION()
    pooling: Literal["mean", "first"] = setting(
        "mean",
        "The mean of the tokens' states, or the first's.",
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
