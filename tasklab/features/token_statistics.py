"""For each token, what one or more language models made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tasklab.contracts import Tokens
from tasklab.features.pretrained import BASE, INSTRUCT, LanguageModels, Wanted
from tasklab.models.engine import TokenScorer
from tasklab.models.statistics import ScoredTokens
from tasklab.text.segments import Span
from tasklab.util.settings import TEXT, list_of, setting

_COLUMNS = ("log_probability", "top", "entropy")


@dataclass
class TokenStatistics(LanguageModels):
    """The tokens are the first model's. Each gets three values from every model."""

    models: list[str] = setting([BASE, INSTRUCT], "Causal language models.", list_of(TEXT))

    yields = "tokens"
    node = "token_statistics"
    version = 1

    def prepare(self) -> dict[str, Any]:
        for scorer in self._scorers():
            scorer.check()
        revisions = [snapshot.revision for snapshot in self._snapshots().values()]
        return {"models": revisions, "precision": self._precision}

    def transform(self, texts: Sequence[str]) -> list[Tokens]:
        read = [scorer.read(texts) for scorer in self._scorers()]
        return [_aligned(text) for text in zip(*read, strict=True)]

    def transform_spans(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]]
    ) -> list[Tokens]:
        read = [scorer.read_spans(texts, spans) for scorer in self._scorers()]
        return [_aligned(span) for span in zip(*read, strict=True)]

    def _wanted(self) -> Wanted:
        return {f"token_statistics.models.{n}": (name, None) for n, name in enumerate(self.models)}

    def _scorers(self) -> list[TokenScorer]:
        return [replace(self._scorer(), model=model) for model in self._snapshots().values()]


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
    return Tokens((offsets - models[0].start).clip(min=0), np.hstack(blocks, dtype=np.float32))
