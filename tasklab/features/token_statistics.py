"""For each token, what one or more language models made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tasklab.contracts import Form, Tokens
from tasklab.errors import require
from tasklab.features.lm import BASE, INSTRUCT
from tasklab.features.pretrained import Pretrained, Wanted
from tasklab.models.lm.scorer import Reader
from tasklab.models.lm.tokens import ScoredTokens
from tasklab.text.sentences import Span

_COLUMNS = ("log_probability", "top", "entropy")


@dataclass
class TokenStatistics(Pretrained):
    """The tokens are the first model's. Each gets three values from every model."""

    models: list[str] = field(default_factory=lambda: [BASE, INSTRUCT])
    precision: str = "float32"
    max_tokens: int = 256
    stride: int | None = None

    yields: ClassVar[Form] = "tokens"
    node: ClassVar[str] = "token_statistics"
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require(
            isinstance(self.models, list) and self.models,
            "token_statistics.models must be a list, such as [openai-community/gpt2].",
        )
        for reader in self._readers():
            reader.check()
        return {"models": [snapshot.revision for snapshot in self._snapshots().values()]}

    def fit(self, rows: Any) -> None:
        """The models stay as they are."""

    def transform(self, texts: Sequence[str]) -> list[Tokens]:
        read = [reader.read(texts) for reader in self._readers()]
        return [_aligned(own) for own in zip(*read, strict=True)]

    def transform_spans(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]]
    ) -> list[Tokens]:
        read = zip(*(reader.whole().read(texts) for reader in self._readers()), strict=True)
        found = []
        for whole, own in zip(read, spans, strict=True):
            for start, end in own:
                offsets, values = _aligned([tokens.within(start, end) for tokens in whole])
                found.append(Tokens((offsets - start).clip(min=0), values))
        return found

    def _wanted(self) -> Wanted:
        return {f"token_statistics.models.{n}": (name, None) for n, name in enumerate(self.models)}

    def _readers(self) -> list[Reader]:
        settings = self.precision, self.max_tokens, self.stride
        return [Reader((m,), "token_statistics", *settings) for m in self._snapshots().values()]


def _aligned(models: Sequence[ScoredTokens]) -> Tokens:
    """Where tokenizers differ, a token gets the values of the one that holds its last character."""
    offsets, blocks = models[0].offsets, []
    for tokens in models:
        values = np.stack([tokens[name] for name in _COLUMNS], axis=1)
        if not np.array_equal(tokens.offsets, offsets):
            # Beyond where this model stopped reading, its values are 0.
            holders = np.searchsorted(tokens.offsets[:, 1], offsets[:, 1])
            values = np.pad(values, ((0, 1), (0, 0)))[holders]
        blocks.append(values)
    return Tokens(offsets, np.hstack(blocks, dtype=np.float32))
