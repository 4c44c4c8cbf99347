"""What a language model made of each token of one text."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, replace

import numpy as np

from tasklab.errors import require
from tasklab.models.lm.engine import COLUMNS, CROSS_COLUMNS


@dataclass(frozen=True)
class ScoredTokens:
    """Only predicted tokens are here: a text's first is not, unless the model has a start token."""

    text: str
    offsets: np.ndarray
    """Where each token starts and ends, in characters."""
    values: np.ndarray
    """The columns of `engine.score_windows`."""
    start: int = 0
    """Where in the text the part that these tokens stand for begins."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, COLUMNS.index(name)].astype(np.float64)

    @property
    def end(self) -> int:
        """How many characters of the text were read."""
        return int(self.offsets[-1, 1]) if len(self) else 0

    @property
    def partner(self) -> ScoredTokens:
        """The same tokens under the second model of a pair."""
        self._require_pair()
        return replace(self, values=self.values[:, len(COLUMNS) : 2 * len(COLUMNS)])

    def cross(self, name: str) -> np.ndarray:
        self._require_pair()
        return self.values[:, 2 * len(COLUMNS) + CROSS_COLUMNS.index(name)].astype(np.float64)

    def passage(self) -> str:
        return self.text[self.start : self.end]

    def first(self, count: int | None) -> ScoredTokens:
        return replace(self, offsets=self.offsets[:count], values=self.values[:count])

    def within(self, start: int, end: int) -> ScoredTokens:
        """The tokens that end inside a span. Their start may hold the space before it."""
        # np.searchsorted would copy the whole column for every span.
        first, last = (bisect_right(self.offsets[:, 1], bound) for bound in (start, end))
        return ScoredTokens(self.text, self.offsets[first:last], self.values[first:last], start)

    def _require_pair(self) -> None:
        require(
            self.values.shape[1] > len(COLUMNS),
            "A statistic that reads the partner must say so: set its needs_partner = True.",
        )
