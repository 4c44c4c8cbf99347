"""A pipeline whose head scores tokens, for finding where in a text the machine starts."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from scipy.special import expit

from tasklab.contracts import Tagger, Tokens
from tasklab.data.boundaries import BOUNDARY, word_ends
from tasklab.data.rows import Dataset, column, numbers, with_column
from tasklab.data.task import Task
from tasklab.detectors import components
from tasklab.detectors.base import Spans
from tasklab.detectors.base_pipeline import BasePipeline
from tasklab.detectors.change_odds import ChangeOdds
from tasklab.detectors.change_point import ChangePoint
from tasklab.errors import require
from tasklab.text.normalise import normalised_positions

# Six decimals keep a record small, and are all that decoding uses.
_DECIMALS = 6


class BoundaryPipeline(BasePipeline[Tagger]):
    """Tokens meet words by character offsets. Labels always count the words of the user's text."""

    kind = "boundary"
    head_methods = ("accepts", "fit", "score_tokens", "save", "load")
    task_kind = BOUNDARY.kind
    other_task_advice = (
        "finds where a machine takes over, and this dataset labels whole texts. Use dataset=demo_c "
        "or subtask_c."
    )

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        texts = column(rows, "text")
        pairs = list(zip(texts, numbers(rows, "label"), strict=True))
        self._change: ChangeOdds | ChangePoint
        if self._scores_changes():
            self._change = ChangeOdds.fit([label for _, label in pairs])
        else:
            self._change = ChangePoint.fit([label / (text.count(" ") + 1) for text, label in pairs])
        human_ends = [[0, *self._ends(text, word_ends(text))][label] for text, label in pairs]
        prepared = self._prepared(texts)
        rows = with_column(with_column(rows, "text", prepared), "label", human_ends)
        self.head.fit(self.features.fit_transform(rows), rows)

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        features = self.features.transform(self._prepared(texts))
        scored = self.head.score_tokens(features)
        require(
            len(scored) == len(texts)
            and all(t.values.shape == (len(t.offsets),) for t in scored)
            and all(np.isfinite(t.values).all() for t in scored),
            f"The head {components.name_of(self.head)} must return one finite score a token.",
        )
        ends = [word_ends(text) for text in texts]
        stops_of = [self._ends(text, stops) for text, stops in zip(texts, ends, strict=True)]
        log_odds = list(map(_word_log_odds, scored, stops_of))
        if spans is None:
            if isinstance(self._change, ChangeOdds):
                changes = cast(Any, self.head).score_changes(features)
                of_words = map(partial(_word_log_odds, first_only=True), changes, stops_of)
                decoded = map(self._change.chances, of_words, (tokens.values for tokens in scored))
            else:
                decoded = map(self._change.chances, log_odds)
            return BOUNDARY.of_words([words.round(_DECIMALS) for words in decoded])
        # A scanned document may change hands many times, or never. So its words stand alone.
        chances = [expit(np.nan_to_num(odds)) for odds in log_odds]
        return BOUNDARY.of_words(
            [
                words[bisect_left(stops, min(start + 1, end)) : bisect_left(stops, end) + 1]
                for words, stops, wanted in zip(chances, ends, spans, strict=True)
                for start, end in wanted
            ]
        )

    def save(self, folder: Path, **details: Any) -> None:
        super().save(folder, prior=self._change.prior)

    @classmethod
    def restore(cls, manifest: dict[str, Any], folder: Path, trust: components.Trust) -> Self:
        detector = super().restore(manifest, folder, trust)
        detector._change = (ChangeOdds if detector._scores_changes() else ChangePoint)(
            manifest["prior"]
        )
        return detector

    def _scores_changes(self) -> bool:
        """Whether the head gives, for each token, the log-odds of a change at it against none."""
        return hasattr(self.head, "score_changes")

    def _ends(self, text: str, ends: list[int]) -> list[int]:
        return normalised_positions(text, ends) if self.normalise else ends


def _word_log_odds(tokens: Tokens, ends: Sequence[int], *, first_only: bool = False) -> np.ndarray:
    """A word without a token, such as an empty one, gets NaN: it is evidence of nothing."""
    words = np.searchsorted(ends[:-1], tokens.offsets[:, 1])
    counted = np.diff(words, prepend=-1) > 0 if first_only else slice(None)
    words = words[counted]
    totals = np.bincount(words, tokens.values[counted], len(ends))
    sizes = np.bincount(words, minlength=len(ends))
    log_odds = np.where(sizes, totals / sizes.clip(min=1), np.nan)
    if len(words) and ends[0] > 0 == sizes[0]:
        # A language model may not score a text's first token. That word then goes with the next.
        log_odds[0] = log_odds[words[0]]
    return log_odds
