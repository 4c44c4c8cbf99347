"""A pipeline whose head scores tokens, for finding where in a text the machine starts."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from tasklab import components
from tasklab.contracts import Tagger, Tokens
from tasklab.data.boundaries import word_ends
from tasklab.data.rows import column, numbers, with_column
from tasklab.data.task import BOUNDARY, Task
from tasklab.detectors.assembly import Assembly
from tasklab.detectors.base import Spans
from tasklab.errors import require
from tasklab.normalise import normalised_positions

if TYPE_CHECKING:
    from datasets import Dataset

# Six decimals keep a record small, and are all that decoding uses.
_DECIMALS = 6


class BoundaryPipeline(Assembly[Tagger]):
    """Tokens meet words by character offsets. Labels always count the words of the user's text."""

    kind = "boundary"
    head_methods = ("accepts", "fit", "score_tokens", "save", "load")

    def check(self, task: Task) -> None:
        require(
            task.is_boundary,
            f"head={components.name_of(self.head)} finds where a machine takes over, and this "
            "dataset labels whole texts. Use dataset=demo_c or subtask_c.",
        )

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        texts = column(rows, "text")
        pairs = zip(texts, numbers(rows, "label"), strict=True)
        human_ends = [[0, *self._ends(text, word_ends(text))][label] for text, label in pairs]
        prepared = self._prepared(texts)
        rows = with_column(with_column(rows, "text", prepared), "label", human_ends)
        self.features.fit(rows)
        self.head.fit(self.features.transform(prepared), rows)

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        scored = self.head.score_tokens(self.features.transform(self._prepared(texts)))
        require(
            len(scored) == len(texts)
            and all(t.values.shape == (len(t.offsets),) for t in scored)
            and all(np.isfinite(t.values).all() for t in scored),
            f"The head {components.name_of(self.head)} must return one finite score a token.",
        )
        ends = [word_ends(text) for text in texts]
        chances = [
            _word_chances(tokens, self._ends(text, own))
            for text, tokens, own in zip(texts, scored, ends, strict=True)
        ]
        if spans is None:
            return BOUNDARY.of_words(chances)
        return BOUNDARY.of_words(
            [
                words[bisect_left(own, min(start + 1, end)) : bisect_left(own, end) + 1]
                for words, own, wanted in zip(chances, ends, spans, strict=True)
                for start, end in wanted
            ]
        )

    def _ends(self, text: str, ends: list[int]) -> list[int]:
        return normalised_positions(text, ends) if self.normalise else ends


def _word_chances(tokens: Tokens, ends: Sequence[int]) -> np.ndarray:
    """A word without a token, such as an empty one, gets one half: it is evidence of nothing."""
    words = np.searchsorted(ends[:-1], tokens.offsets[:, 1])
    totals = np.bincount(words, tokens.values, len(ends))
    sizes = np.bincount(words, minlength=len(ends))
    log_odds = totals / sizes.clip(min=1)
    if len(words) and ends[0] > 0 == sizes[0]:
        # A language model may not score a text's first token. That word then goes with the next.
        log_odds[0] = log_odds[words[0]]
    return np.asarray(expit(log_odds).round(_DECIMALS))
