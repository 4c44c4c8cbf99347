"""For each token, its terms in the statistics of a pair of language models, and its kind."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tasklab.contracts import Tokens
from tasklab.features.pretrained import STRIDE, ModelPair
from tasklab.models.statistics import TERMS, ScoredTokens, token_kinds, token_terms

_TOPIC_FREE = ("curvature", "quantile", "irm", "pair_curvature", "lapd")
_ORDER = sorted(range(len(TERMS)), key=lambda column: TERMS[column] not in _TOPIC_FREE)
_KINDS = 6


@dataclass
class TokenTerms(ModelPair):
    """The first six columns are how little context a token has, and terms that cancel the topic."""

    stride: int | None = STRIDE(192)

    yields = "tokens"
    node = "token_terms"
    version = 1

    def transform(self, texts: Sequence[str]) -> list[Tokens]:
        return self._once(self._measure, texts)

    def _measure(self, texts: list[str]) -> list[Tokens]:
        return list(map(_of, self._scorer().read(texts)))


def _of(tokens: ScoredTokens) -> Tokens:
    if not len(tokens):
        return Tokens(tokens.offsets, np.empty((0, 1 + len(TERMS) + _KINDS), np.float32))
    # Every text starts out less predictable, which is no change of writer.
    newness = 1 / np.sqrt(np.arange(1, len(tokens) + 1))
    columns = newness, token_terms(tokens)[:, _ORDER], token_kinds(tokens)[:, :_KINDS]
    return Tokens(tokens.offsets, np.column_stack(columns).astype(np.float32))
