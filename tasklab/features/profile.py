"""A text's profile: token-probability statistics by type of token, and measures of style.

No measure names a word, so none can learn a topic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from tasklab.context import Context, using
from tasklab.contracts import Form, Tokens
from tasklab.features import stylometry
from tasklab.features.pretrained import ModelPair, statistic_names
from tasklab.models.statistics import TERMS, ScoredTokens, summarise, token_kinds, token_terms
from tasklab.text.segments import Span
from tasklab.util.settings import FLAG, setting, whole

_STATISTICS = (
    *("lrr", "gltr_bins", "burstiness", "fast_detectgpt", "fast_detectgpt_pair", "binoculars"),
    *("irm", "dna_detectllm", "lapd", "temptest", "diveye"),
)
_SKEWED = [
    TERMS.index(t) for t in ("log_probability", "curvature", "irm", "pair_curvature", "lapd")
]
_BY_KIND = [*_SKEWED, TERMS.index("entropy"), TERMS.index("entropy_shift")]
_QUANTILE = TERMS.index("quantile")
_QUANTILE_BOUNDS = (0.2, 0.4, 0.6, 0.8, 0.9, 0.97, 0.995)
_LEVELS = (0.07, 0.5, 0.93)
# The columns of `token_kinds`.
_KINDS = (
    *("function", "new", "repeated", "word-inner", "punctuation", "sentence-first"),
    *("low-entropy", "high-entropy", "late"),
)
# A mean over a rare kind of token is drawn to the text's own by this many tokens.
_SHRINKAGE_TOKENS = 4
_PREFIX_TOKENS = (16, 32, 64, 128)
_STYLE_CHARACTERS = 8000


@dataclass
class Profile(ModelPair):
    """Its features `quantile`, `mattr` and `word_length` are high in unrepetitive text."""

    later_tokens: int = setting(
        112, "How many more tokens to read from later in a long text.", whole(0)
    )
    openings: bool = setting(
        False, "Also measure each text's prefixes, as `head=percentile` needs.", FLAG
    )

    node = "profile"
    version = 1

    @property
    def yields(self) -> Form:  # type: ignore[override]
        return "tokens" if self.openings else "dense"

    def transform(self, texts: Sequence[str]) -> Any:
        return self._in_form(self._once(self._measure, texts))

    def transform_spans(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> Any:
        parts = self._scorer().read_spans(texts, spans)
        return self._in_form([_rows(part, part.passage(), ()) for part in parts])

    def feature_names(self) -> list[str]:
        return list(_names())

    def _in_form(self, measured: list[Tokens]) -> Any:
        return measured if self.openings else np.stack([text.values[0] for text in measured])

    def _measure(self, texts: list[str]) -> Iterator[Tokens]:
        scorer = self._scorer()
        size = min(self.later_tokens, self.max_tokens)
        with using(tally=Context.tally):  # These texts are sampled, not cut.
            first = scorer.read(texts)
            passages = [_later_passage(tokens, size) for tokens in first]
            later = replace(scorer, max_tokens=max(size, 4), stride=None).read(passages)
        for text, *parts in zip(texts, first, later, strict=True):
            prefixes = _PREFIX_TOKENS if self.openings else ()
            yield _rows(_joined(*parts), text[:_STYLE_CHARACTERS], prefixes)


def _later_passage(read: ScoredTokens, tokens: int) -> str:
    """From a sentence's start. Empty unless the unread rest holds at least half as many tokens."""
    size, rest = tokens * read.end // max(1, len(read)), len(read.text) - read.end
    if not size or rest < size // 2:
        return ""
    middle = read.end + max(0, (rest - size) // 2)
    stop = read.text.rfind(". ", read.end, middle)
    start = stop + 2 if stop >= 0 else read.text.find(" ", middle) + 1 or middle
    return read.text[start : start + 3 * size]


def _joined(first: ScoredTokens, later: ScoredTokens) -> ScoredTokens:
    if not len(later):
        return first
    offsets = np.concatenate([first.offsets, later.offsets + first.end + 1])
    text = f"{first.text[: first.end]} {later.text}"
    return ScoredTokens(text, offsets, np.concatenate([first.values, later.values]))


def _rows(tokens: ScoredTokens, text: str, prefixes: Sequence[int]) -> Tokens:
    """The whole text's row comes first. A text without a token has one of zeros."""
    if not len(tokens):
        return Tokens(np.zeros((1, 2), int), np.zeros((1, len(_names())), np.float32))
    terms, kinds = token_terms(tokens), token_kinds(tokens)
    cut = [tokens.first(size) for size in prefixes if 1.3 * size < len(tokens)]
    parts = [(tokens, text), *((prefix, prefix.passage()) for prefix in cut)]
    rows = [_row(part, words, terms[: len(part)], kinds[: len(part)]) for part, words in parts]
    spans = np.array([(0, len(words)) for _, words in parts])
    return Tokens(spans, np.nan_to_num(np.array(rows, np.float32), posinf=0, neginf=0))


def _row(tokens: ScoredTokens, text: str, terms: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    means, groups = terms.mean(axis=0), stylometry.measure(text)
    marks = list(groups.pop("punctuation").values())
    measures = {name: np.arcsinh(v) for group in groups.values() for name, v in group.items()}
    bins = np.searchsorted(_QUANTILE_BOUNDS, terms[:, _QUANTILE])
    by_kind = (
        kinds.T @ (terms - means)[:, _BY_KIND] / (kinds.sum(axis=0) + _SHRINKAGE_TOKENS)[:, None]
    )
    return np.concatenate(
        [
            [np.log(len(terms)), means[_QUANTILE], measures.pop("mattr")],
            [measures.pop("word_length"), *measures.values()],
            np.sqrt(marks),
            summarise(tokens, _STATISTICS),
            np.delete(means, _QUANTILE),
            terms.std(axis=0),
            np.quantile(terms[:, _SKEWED], _LEVELS, axis=0).ravel(),
            np.bincount(bins, minlength=len(_QUANTILE_BOUNDS) + 1) / len(terms),
            by_kind.ravel(),
            kinds.mean(axis=0),
        ]
    )


@cache
def _names() -> list[str]:
    """Of the values of `_row`, in order."""
    groups, first = stylometry.measure(""), ["mattr", "word_length"]
    marks = groups.pop("punctuation")
    return [
        *("log_tokens", "quantile", *first),
        *(name for group in groups.values() for name in group if name not in first),
        *marks,
        *statistic_names(_STATISTICS),
        *(f"mean {term}" for term in TERMS if term != "quantile"),
        *(f"sd {term}" for term in TERMS),
        *(f"{TERMS[term]} at {level:.0%}" for level in _LEVELS for term in _SKEWED),
        *(f"share of quantiles up to {bound}" for bound in (*_QUANTILE_BOUNDS, 1)),
        *(f"{TERMS[term]} of {kind} tokens" for kind in _KINDS for term in _BY_KIND),
        *(f"share of {kind} tokens" for kind in _KINDS),
    ]
