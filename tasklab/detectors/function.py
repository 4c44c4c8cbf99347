"""A function from texts to scores, as a detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tasklab.cache import load_json, remove_folder, store_json
from tasklab.data.task import OWN_SCALE
from tasklab.detectors.base import Predictor, Spans, span_texts
from tasklab.errors import UserError, first_line
from tasklab.util.console import progress, say
from tasklab.util.hashing import text_key

Function = Callable[[list[str]], Any]
UNFINISHED = "scores"
"""The kind of cached folder that holds the scores from before a failure."""
_BATCH_TEXTS = 256


class FailedOnText(UserError):
    """Whoever knows the rows can say which one holds `text`."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"The text that starts {text[:40]!r}: {problem}")
        self.text, self.problem = text, problem


@dataclass
class FunctionDetector(Predictor):
    function: Function
    name: str
    code: str
    """The digest of the function."""
    threshold: float | None = None
    _scores: dict[str, float] = field(default_factory=dict)

    task = OWN_SCALE

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        if spans is not None:
            texts = span_texts(texts, spans)
        keys = [text_key(text).hex() for text in texts]
        # Scores are stored only after a failure: a function may read files that no digest covers.
        if not self._scores and (earlier := load_json(UNFINISHED, self.code)):
            say(f"Reusing {len(earlier):,} scores from an earlier attempt, which failed.")
            self._scores = earlier
        pairs = zip(keys, texts, strict=True)
        new = list({text: None for key, text in pairs if key not in self._scores})
        try:
            with progress(total=len(new), desc=self.name, unit=" texts") as bar:
                for start in range(0, len(new), _BATCH_TEXTS):
                    self._score(batch := new[start : start + _BATCH_TEXTS])
                    bar.update(len(batch))
        except BaseException:
            remove_folder(UNFINISHED, self.code)
            store_json(UNFINISHED, self.code, self._scores)
            raise
        scores = np.array([self._scores[key] for key in keys])
        labels = np.full(len(keys), np.nan) if self.threshold is None else scores > self.threshold
        return np.column_stack([scores, labels])

    def _score(self, texts: list[str]) -> None:
        try:
            returned = self.function(list(texts))
        except UserError:
            raise
        except Exception as error:
            if len(texts) == 1:
                problem = f"{self.name} raised {type(error).__name__}: {first_line(error)}."
                raise FailedOnText(texts[0], problem) from error
            # Halving finds the text that it fails on.
            self._score(texts[: len(texts) // 2])
            self._score(texts[len(texts) // 2 :])
            return
        scores = self._numbers(returned, texts)
        pairs = list(zip(texts, scores.tolist(), strict=True))
        self._scores |= {text_key(text).hex(): s for text, s in pairs if np.isfinite(s)}
        for text, score in (pair for pair in pairs if not np.isfinite(pair[1])):
            raise FailedOnText(text, f"{self.name} returned {score}, which is no score.")

    def _numbers(self, returned: Any, texts: Sequence[str]) -> np.ndarray:
        try:
            scores = np.array(list(getattr(returned, "tolist", lambda: returned)()), float)
            what = f"values of shape {scores.shape}"
        except (TypeError, ValueError):
            scores, what = np.empty(0), f"a {type(returned).__name__} that is no list of numbers"
        if scores.shape not in ((len(texts),), (len(texts), 1)):
            batch = f"{len(texts):,} texts from this one on"
            problem = f"{self.name} returned {what} for the {batch}. Return one score for each."
            raise FailedOnText(texts[0], problem)
        return scores.ravel()
