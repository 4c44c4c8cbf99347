"""For each token, its terms under one language model, alike wherever in a text it stands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tasklab.context import Context, using
from tasklab.contracts import Tokens
from tasklab.features.pretrained import OneModel
from tasklab.models.statistics import ScoredTokens, own_terms, token_kinds
from tasklab.util.settings import setting, whole

_KINDS, _COLUMNS = 6, 14
# Over so many tokens, a mean log-probability this high is recitation. New text, by anyone, seldom
# passes -1, and the Declaration of Independence reaches -0.3.
_RECITED_TOKENS, _RECITED = 60, -0.6


@dataclass(kw_only=True)
class LocalTerms(OneModel):
    """A token's context, and what it repeats, are counted from the start of its window.

    Tokens that the model knows by heart get NaN, since they say nothing of who typed them.
    """

    stride: int = setting(224, "Read a long text in windows this many tokens apart.", whole())

    yields = "tokens"
    node = "local_terms"
    version = 1
    # Its terms are averaged over many tokens, in which the rounding cancels.
    keeps_float32 = False

    def transform(self, texts: Sequence[str]) -> list[Tokens]:
        with using(tally=Context.tally):  # Reading in windows is the rule here, and worth no note.
            return list(map(self._of, self._scorer().read(texts)))

    def _of(self, tokens: ScoredTokens) -> Tokens:
        values, done = np.empty((len(tokens), _COLUMNS), np.float32), 0
        for start in range(0, len(tokens), self.stride):
            part = slice(start, start + self.max_tokens - 1)
            window = replace(tokens, offsets=tokens.offsets[part], values=tokens.values[part])
            newness = 1 / np.sqrt(np.arange(1, len(window) + 1))
            columns = np.column_stack([own_terms(window), token_kinds(window)[:, :_KINDS], newness])
            values[done : start + len(window)] = columns[done - start :]
            done = start + len(window)
        if len(tokens) >= _RECITED_TOKENS:
            window_ones = np.ones(_RECITED_TOKENS)
            means = np.convolve(tokens["log_probability"], window_ones / _RECITED_TOKENS, "valid")
            values[np.convolve(means > _RECITED, window_ones) > 0] = np.nan
        return Tokens(tokens.offsets, values)
