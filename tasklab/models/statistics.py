"""Scored tokens, and the zero-shot statistics made of them. docs/detectors.md has the sources."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tasklab.contracts import Direction
from tasklab.errors import UserError, require
from tasklab.text.segments import sentence_spans
from tasklab.util.settings import import_object

COLUMNS = ("log_probability", "rank", "entropy", "top", "variance", "tempered", "mass", "backward")
"""Of one model p, at a token x. docs/python.md defines them."""

CROSS_COLUMNS = ("mean", "variance", "alignment_mean", "alignment_variance")
"""Of a pair p and q, for v drawn from p: the moments of ln q(v), and of LAPD's term."""

TEMPERATURE = 0.7
"""Of the column `tempered`, as TempTest was published."""

_GLTR_BOUNDS = (10, 100, 1000)
_LASTDE_SCALES, _LASTDE_WINDOW = 5, 3

# What each token adds to the statistics of a pair of models.
TERMS = (
    *("log_probability", "log_rank", "entropy", "top", "backward"),
    # How much likelier the token is than the model expects, in its standard deviations there.
    "curvature",
    # Where the token lies in the model's distribution: uniform, in text that the model sampled.
    "quantile",
    # The terms of IRM, Fast-DetectGPT under a pair, and LAPD. They cancel the topic.
    *("irm", "pair_curvature", "lapd"),
    *("entropy_shift", "divergence"),
)
# A model is often given this many tokens of a person's text to continue.
_PROMPT_TOKENS = 30


@dataclass(frozen=True)
class ScoredTokens:
    """What a language model made of each token of one text.

    Only predicted tokens are here: a text's first is not, unless the model has a start token.
    """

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


def log_likelihood(tokens: ScoredTokens) -> float:
    return float(tokens["log_probability"].mean())


def log_rank(tokens: ScoredTokens) -> float:
    return float(np.log(tokens["rank"]).mean())


def entropy(tokens: ScoredTokens) -> float:
    return float(tokens["entropy"].mean())


def lrr(tokens: ScoredTokens) -> float:
    # Greedy text ranks first throughout. It is the most machine-like of all, not unknown, so it
    # scores as if a single token had come second.
    return -log_likelihood(tokens) / max(log_rank(tokens), float(np.log(2)) / len(tokens))


def gltr_bins(tokens: ScoredTokens) -> np.ndarray:
    bins = np.searchsorted(_GLTR_BOUNDS, tokens["rank"])
    return np.bincount(bins, minlength=len(_GLTR_BOUNDS) + 1) / len(tokens)


def burstiness(tokens: ScoredTokens) -> float:
    """The standard deviation of the sentences' log-perplexities."""
    ends = [tokens.start + end for _, end in sentence_spans(tokens.passage())]
    sentences = np.searchsorted(ends[:-1], tokens.offsets[:, 1])
    sizes = np.bincount(sentences)
    totals = np.bincount(sentences, tokens["log_probability"])
    return float((totals[sizes > 0] / sizes[sizes > 0]).std())


def fast_detectgpt(tokens: ScoredTokens) -> float:
    return _curvature(tokens["log_probability"], -tokens["entropy"], tokens["variance"])


def fast_detectgpt_pair(tokens: ScoredTokens) -> float:
    """The partner scores, and the model samples."""
    observed = tokens.partner["log_probability"]
    return _curvature(observed, tokens.cross("mean"), tokens.cross("variance"))


def _curvature(observed: np.ndarray, means: np.ndarray, variances: np.ndarray) -> float:
    return float((observed - means).sum() / np.sqrt(variances.sum()))


def binoculars(tokens: ScoredTokens) -> float:
    return float(tokens.partner["log_probability"].mean() / tokens.cross("mean").mean())


def entropy_shift(tokens: ScoredTokens) -> float:
    """Below 0 where the partner is surer than the model, as a chat model is of chat-like text."""
    return entropy(tokens.partner) - entropy(tokens)


def irm(tokens: ScoredTokens) -> float:
    return float((tokens.partner["log_probability"] - tokens["log_probability"]).sum())


def dna_detectllm(tokens: ScoredTokens) -> float:
    written_and_ideal = tokens.partner["log_probability"] + tokens.partner["top"]
    return float(written_and_ideal.mean() / (2 * tokens.cross("mean").mean()))


def lapd(tokens: ScoredTokens) -> float:
    moments = tokens.cross("alignment_mean"), tokens.cross("alignment_variance")
    return _curvature(alignment(tokens), *moments)


def alignment(tokens: ScoredTokens) -> np.ndarray:
    """LAPD's term for each token."""
    partner = tokens.partner["log_probability"]
    return np.asarray(-partner * (partner - tokens["log_probability"]))


def temptest(tokens: ScoredTokens) -> float:
    return float((tokens["tempered"] - (1 / TEMPERATURE - 1) * tokens["log_probability"]).mean())


def lastde(tokens: ScoredTokens) -> float:
    values, bins = tokens["log_probability"], 10 * len(tokens)
    if len(values) < _LASTDE_SCALES + _LASTDE_WINDOW:
        return np.nan
    entropies = []
    for scale in range(1, _LASTDE_SCALES + 1):
        smooth = sliding_window_view(values, scale).mean(axis=1)
        windows = sliding_window_view(smooth, _LASTDE_WINDOW)
        windows = windows / np.linalg.norm(windows, axis=1, keepdims=True).clip(min=1e-30)
        cosines = (windows[:-1] * windows[1:]).sum(axis=1).clip(-1, 1)
        entropies.append(_histogram_entropy(cosines, bins, (-1, 1)) / np.log(bins))
    return float(values.mean() / np.std(entropies, ddof=1))


def diveye(tokens: ScoredTokens) -> np.ndarray:
    surprisal = -tokens["log_probability"]
    if len(surprisal) < 5:
        return np.full(10, np.nan)
    first, second = np.diff(surprisal), np.diff(surprisal, 2)
    scaled = (surprisal - surprisal.mean()) / surprisal.std()
    return np.array(
        [
            *(surprisal.mean(), surprisal.std(), surprisal.var()),
            *((scaled**3).mean(), (scaled**4).mean() - 3),
            *(first.mean(), first.std()),
            *(second.var(), _histogram_entropy(second, 20)),
            np.corrcoef(second[:-1], second[1:])[0, 1],
        ]
    )


def _histogram_entropy(
    values: np.ndarray, bins: int, bounds: tuple[float, float] | None = None
) -> float:
    counts = np.histogram(values, bins, bounds)[0]
    shares = counts[counts > 0] / len(values)
    return float(-shares @ np.log(shares))


def biscope(tokens: ScoredTokens) -> np.ndarray:
    losses = -np.stack([tokens["log_probability"], tokens["backward"]])
    tails = (losses[:, len(tokens) * tenth // 10 :] for tenth in range(1, 10))
    return np.ravel([[t.mean(1), t.max(1), t.min(1), t.std(1)] for t in tails])


class Statistic(NamedTuple):
    compute: Callable[[ScoredTokens], float | np.ndarray]
    machine_is: Direction | None = None
    """As published. Entropy has been reported both ways."""
    width: int = 1
    needs_partner: bool = False


STATISTICS = {
    "log_likelihood": Statistic(log_likelihood, "higher"),
    "log_rank": Statistic(log_rank, "lower"),
    "entropy": Statistic(entropy, None),
    "lrr": Statistic(lrr, "higher"),
    "gltr": Statistic(lambda tokens: gltr_bins(tokens)[0], "higher"),
    "gltr_bins": Statistic(gltr_bins, None, width=len(_GLTR_BOUNDS) + 1),
    "burstiness": Statistic(burstiness, "lower"),
    "fast_detectgpt": Statistic(fast_detectgpt, "higher"),
    "fast_detectgpt_pair": Statistic(fast_detectgpt_pair, "higher", needs_partner=True),
    "entropy_shift": Statistic(entropy_shift, "lower", needs_partner=True),
    "binoculars": Statistic(binoculars, "lower", needs_partner=True),
    "irm": Statistic(irm, "higher", needs_partner=True),
    "dna_detectllm": Statistic(dna_detectllm, "lower", needs_partner=True),
    "lapd": Statistic(lapd, "higher", needs_partner=True),
    "temptest": Statistic(temptest, "lower"),
    "lastde": Statistic(lastde, "higher"),
    "diveye": Statistic(diveye, None, width=10),
    "biscope": Statistic(biscope, None, width=72),
}


def statistic(name: str) -> Statistic:
    """One of ours, or a user's function by its import path."""
    if name in STATISTICS:
        return STATISTICS[name]
    function = import_object(name)
    declared: Any = Statistic._field_defaults.items()
    return Statistic(function, **{key: getattr(function, key, value) for key, value in declared})


def summarise(tokens: ScoredTokens, names: Sequence[str]) -> np.ndarray:
    """The statistics side by side, with NaN for one that these tokens leave undefined."""
    parts = []
    for name in names:
        known = statistic(name)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = known.compute(tokens) if len(tokens) else np.full(known.width, np.nan)
        parts.append(np.asarray(values, np.float64).ravel())
        if len(parts[-1]) != known.width:
            raise UserError(
                f"{name} gave {len(parts[-1])} values. Set its attribute `width` to that."
            )
    joined = np.concatenate(parts)
    return np.where(np.isfinite(joined), joined, np.nan)


def own_terms(tokens: ScoredTokens) -> np.ndarray:
    """A row for each token, and a column for each of the `TERMS` that need no partner."""
    own, entropy = tokens["log_probability"], tokens["entropy"]
    return np.column_stack(
        [
            *(own, np.log(tokens["rank"]), entropy, tokens["top"], tokens["backward"]),
            _standardised(own, -entropy, tokens["variance"]),
            tokens["mass"] - np.exp(own) / 2,
        ]
    )


def token_terms(tokens: ScoredTokens) -> np.ndarray:
    """A row for each token, and a column for each of `TERMS`."""
    own, partner = tokens["log_probability"], tokens.partner["log_probability"]
    entropy, cross = tokens["entropy"], tokens.cross
    return np.column_stack(
        [
            own_terms(tokens),
            partner - own,
            _standardised(partner, cross("mean"), cross("variance")),
            _standardised(alignment(tokens), cross("alignment_mean"), cross("alignment_variance")),
            tokens.partner["entropy"] - entropy,
            -cross("mean") - entropy,
        ]
    )


def token_kinds(tokens: ScoredTokens) -> np.ndarray:
    """For each token, whether it is of each of nine kinds. The first six are in the text alone."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    written = [tokens.text[start:end] for start, end in tokens.offsets.tolist()]
    pieces = [piece.strip().lower() for piece in written]
    first_seen: dict[str, int] = {}
    is_repeat = np.array([first_seen.setdefault(p, n) < n for n, p in enumerate(pieces)])
    is_wordy = np.array([piece[:1].isalnum() for piece in pieces])
    starts = np.array([piece.startswith(" ") for piece in written])
    is_function = starts & [piece in ENGLISH_STOP_WORDS for piece in pieces]
    is_content = is_wordy & starts & ~is_function
    opens_sentence = starts & [False, *(piece.endswith((".", "!", "?")) for piece in pieces[:-1])]
    return np.column_stack(
        [
            *(is_function, is_content & ~is_repeat, is_content & is_repeat, is_wordy & ~starts),
            *(~is_wordy, opens_sentence, tokens["entropy"] < 1.5, tokens["entropy"] > 4.5),
            np.arange(len(pieces)) >= _PROMPT_TOKENS,
        ]
    )


def _standardised(values: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The 1 keeps one surprise, where the model was certain, from outweighing the text."""
    return np.asarray((values - means) / np.sqrt(variances + 1))
