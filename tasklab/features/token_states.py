"""For each token, five statistics of a language model and its last hidden state, as PAWN reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tasklab.contracts import Tokens
from tasklab.features.pretrained import OneModel


@dataclass
class TokenStates(OneModel):
    yields = "tokens"
    node = "token_states"
    version = 1

    def transform(self, texts: Sequence[str]) -> list[Tokens]:
        scorer, of_texts = self._scorer(), []
        vocabulary = scorer.config.get_text_config().vocab_size
        # The states come first, since their pass also serves `read`.
        for states, tokens in zip(scorer.states(texts), scorer.read(texts), strict=True):
            columns = [tokens[name] for name in ("log_probability", "entropy", "top", "mass")]
            statistics = np.column_stack([*columns, tokens["rank"] / vocabulary])
            values = np.hstack([statistics, states], dtype=np.float16)
            of_texts.append(Tokens(tokens.offsets, values))
        return of_texts
