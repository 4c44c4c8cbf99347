"""An ensemble that trusts its first member only on text like the training texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tasklab.data.rows import Dataset, column, numbers, take
from tasklab.data.task import Task
from tasklab.detectors.base import Detector, Spans
from tasklab.detectors.ensemble import Ensemble
from tasklab.errors import require
from tasklab.features.style import words_of
from tasklab.text.language import languages_in
from tasklab.text.normalise import normalise
from tasklab.util.memo import per_text
from tasklab.util.settings import TEXT, list_of, setting

_TOPIC_WORDS = 300
# The first member counts from the lower of these percentiles of the training texts, and alone from
# the higher.
_FAMILIAR = (0.5, 5)


@dataclass
class Fallback(Ensemble):
    """A text is familiar by how many of its content words are common in the training texts."""

    languages: list[str] | None = setting(
        None, "Or the first member learns and answers just these, such as `[en]`.", list_of(TEXT)
    )

    kind: ClassVar[str] = "fallback"

    def _settings(self) -> dict[str, Any]:
        return {"languages": self.languages}

    def check(self, task: Task) -> None:
        require(
            len(self.members) == 2,
            "A fallback has two members: one for text like the training texts, one for any other.",
        )
        super().check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        if self.languages:
            self._fit_by_language(rows, task)
            return
        # One text of each unit, so that a text's copies do not make its own words common.
        texts = dict(zip(numbers(rows, "unit"), column(rows, "text"), strict=True)).values()
        words = list(map(_content_words, texts))
        counts = Counter(word for text in words for word in set(text))
        self._topic = set(sorted(counts, key=lambda word: (-counts[word], word))[:_TOPIC_WORDS])
        self._bounds = np.percentile(list(map(self._familiarity, words)), _FAMILIAR).tolist()
        super().fit(rows, task)

    def _fit_by_language(self, rows: Dataset, task: Task) -> None:
        self.task, self._topic, self._bounds = task, set(), []
        own = take(rows, np.flatnonzero(self._weights(column(rows, "text"))))
        lessons = [own, rows]
        if len(set(numbers(own, "label"))) < 2:
            self.members, lessons = self.members[1:], [rows]
        self._fit_members([(lesson, task) for lesson in lessons])

    def _weights(self, texts: list[str]) -> np.ndarray:
        """How much the first member counts for each."""
        if self.languages:
            found = per_text("languages", texts, partial(map, languages_in))
            return np.array([bool(own) and own.issubset(self.languages) for own in found], float)
        shares = [self._familiarity(_content_words(text)) for text in texts]
        return np.asarray(np.interp(shares, self._bounds, [0, 1]))

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        if len(self.members) == 1:
            return self.members[0].detector.probabilities(texts, spans)
        weights = self._weights(texts)
        sizes = 1 if spans is None else [len(wanted) for wanted in spans]
        found = self.task.blank(len(np.repeat(weights, sizes)))
        found[:] = 0
        for member, weight in zip(self.members, (weights, 1 - weights), strict=True):
            # A member is asked only about the texts for which it counts.
            if asked := np.flatnonzero(weight).tolist():
                own = member.detector.probabilities(
                    [texts[n] for n in asked], spans and [spans[n] for n in asked]
                )
                of_rows = np.repeat(weight, sizes)
                found[of_rows > 0] += (own.T * of_rows[of_rows > 0]).T
        return found

    def _familiarity(self, words: Sequence[str]) -> float:
        return sum(word in self._topic for word in words) / max(1, len(words))

    def _save_own(self, folder: Path, **details: Any) -> None:
        super()._save_own(folder, topic=sorted(self._topic), bounds=self._bounds)

    @classmethod
    def restore(cls, manifest: dict[str, Any], members: list[Detector]) -> Self:
        detector = super().restore(manifest, members)
        detector._topic, detector._bounds = set(manifest["topic"]), manifest["bounds"]
        return detector


def _content_words(text: str) -> list[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return [w for w in words_of(normalise(text)) if len(w) > 2 and w not in ENGLISH_STOP_WORDS]
