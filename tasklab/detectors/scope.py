"""The languages and lengths that a detector learnt from. Other texts are not judged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import numpy as np

from tasklab.text.language import common_languages, languages_in
from tasklab.text.segments import count_words, has_words
from tasklab.util.texts import by_blocks

Abstention = Literal["too_short", "language"]

_SAMPLE = 5000
# A language is learnt from this share of the sample, or from this many of its texts.
_LANGUAGE_SHARE, _LANGUAGE_TEXTS = 0.05, 50


@dataclass(frozen=True)
class Scope:
    min_words: int = 0
    languages: list[str] | None = None
    """None allows any."""

    @classmethod
    def learn(cls, human_texts: Sequence[str]) -> "Scope":
        """From the human texts alone: only they show a detector what not to flag."""
        order = np.random.default_rng(0).permutation(len(human_texts))
        sample = [human_texts[position] for position in order[:_SAMPLE]]
        shortest, short = np.percentile([count_words(text) for text in sample], [1, 5])
        return cls(
            max(1, int(min(shortest, short / 2))),
            common_languages(map(languages_in, sample), _LANGUAGE_SHARE, _LANGUAGE_TEXTS),
        )

    def within(self, languages: list[str] | None) -> "Scope":
        if languages is None:
            return self
        shared = [code for code in languages if self.languages is None or code in self.languages]
        return replace(self, languages=shared)

    def abstention(self, text: str) -> Abstention | None:
        if not has_words(text, self.min_words):
            return "too_short"
        return "language" if self.is_foreign(text) else None

    def count_outside(self, texts: Sequence[str]) -> dict[str, int]:
        return dict(Counter(filter(None, self.abstentions(texts))))

    def abstentions(self, texts: Sequence[str]) -> list[Abstention | None]:
        return list(chain.from_iterable(by_blocks(self._abstentions, texts, "Checking the scope")))

    def _abstentions(self, texts: Sequence[str]) -> list[Abstention | None]:
        return list(map(self.abstention, texts))

    def is_foreign(self, text: str) -> bool:
        return self.languages is not None and not self.covers(languages_in(text))

    def covers(self, languages: frozenset[str]) -> bool:
        return self.languages is None or languages.issubset(self.languages)

    def in_words(self) -> str:
        languages = ", ".join(self.languages) if self.languages else "any language"
        return f"{languages}; {self.min_words:,} or more words"
