"""The last states of a frozen encoder, such as BERT."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from tasklab.contracts import Form
from tasklab.errors import require, require_choice
from tasklab.features.frozen_pass import encode
from tasklab.features.pretrained import Pretrained, Wanted
from tasklab.models.pretrained import check_length, config_of
from tasklab.models.store import PRECISIONS


@dataclass
class Encoder(Pretrained):
    model: str = "google-bert/bert-base-uncased"
    revision: str | None = None
    pooling: Literal["mean", "first"] = "mean"
    max_length: int = 256
    precision: str = "float32"

    yields: ClassVar[Form] = "dense"
    node: ClassVar[str] = "encoder"
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require_choice("encoder.pooling", self.pooling, "mean", "first")
        require_choice("encoder.precision", self.precision, *PRECISIONS)
        require(
            not config_of(self._snapshot, "encoder.model").is_encoder_decoder,
            f"encoder.model: {self.model} has a decoder too. Name an encoder, such as BERT.",
        )
        check_length(self._snapshot, self.max_length, "encoder")
        return self._identity()

    def fit(self, rows: Any) -> None:
        """The encoder stays as it is."""

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return encode(
            self._snapshot, texts, self.pooling, self.max_length, self.precision, "encoder"
        )

    def _wanted(self) -> Wanted:
        return {"encoder.model": (self.model, self.revision)}
