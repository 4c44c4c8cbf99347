"""A pipeline whose head scores tokens, and from those scores to where the machine starts."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp, softmax

from tasklab.contracts import Tagger, Tokens
from tasklab.data.rows import Dataset, column, numbers, with_column
from tasklab.data.task import BOUNDARY, Task, word_ends
from tasklab.detectors import components
from tasklab.detectors.base import Spans
from tasklab.detectors.pipeline import BasePipeline
from tasklab.errors import require
from tasklab.text.normalise import normalised_positions
from tasklab.util.texts import per_text

# Six decimals keep a record small, and are all that decoding uses.
_DECIMALS = 6
# Every training text has a machine part, so in a new domain a head sees one too readily. Most
# human texts stay within these log-odds.
_CHANGE_MARGIN, _ENDING_MARGIN = 2.5, 2.0
# Draws the mean of a short ending towards 0.
_PRIOR_TOKENS = 30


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
        vars(self).pop("_fit", None)
        texts = column(rows, "text")
        # An official label may lie beyond the last word.
        labels = np.minimum(numbers(rows, "label"), list(map(task.highest_label, texts)))
        pairs = list(zip(texts, labels, strict=True))
        if components.tag(self.head, "score_changes"):
            prior = ChangeOdds.fit([label for _, label in pairs]).prior
            self.learnt = {"prior": prior, "margin": _CHANGE_MARGIN}
        else:
            prior = ChangePoint.fit([label / (text.count(" ") + 1) for text, label in pairs]).prior
            self.learnt = {"prior": prior, "margin": _ENDING_MARGIN, "drift": _DRIFT}
        human_ends = [[0, *self._ends(text, word_ends(text))][label] for text, label in pairs]
        prepared = self.prepared(texts)
        rows = with_column(with_column(rows, "text", prepared), "label", human_ends)
        self.head.fit(self.features.fit_transform(rows), rows)

    def _scored(self, texts: list[str]) -> list[tuple[Tokens, Tokens | None]]:
        """Each token's log-odds of machine and, if the head has them, of a change."""

        def score(new: list[str]) -> Iterable[tuple[Tokens, Tokens | None]]:
            features = self.features.transform(self.prepared(new))
            scored = self.head.score_tokens(features)
            require(
                len(scored) == len(new)
                and all(t.values.shape == (len(t.offsets),) for t in scored)
                and all(np.isfinite(t.values).all() for t in scored),
                f"The head {components.name_of(self.head)} must return one finite score a token.",
            )
            score_changes = components.tag(self.head, "score_changes")
            return zip_longest(scored, score_changes(features) if score_changes else ())

        return per_text(self._fit, texts, score)

    def machine_part_log_odds(self, texts: list[str]) -> np.ndarray | None:
        if (margin := self.learnt.get("margin")) is None:
            return None  # What 0.2.0 saved always gives a boundary.
        return np.array([_machine_part_log_odds(*own) - margin for own in self._scored(texts)])

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        pairs = self._scored(texts)
        scored = [tokens for tokens, _ in pairs]
        ends = [word_ends(text) for text in texts]
        stops_of = [self._ends(text, stops) for text, stops in zip(texts, ends, strict=True)]
        log_odds = list(map(word_log_odds, scored, stops_of))
        if spans is None:
            prior = self.learnt["prior"]
            if changes := [own for _, own in pairs if own]:
                of_words = map(partial(word_log_odds, first_only=True), changes, stops_of)
                decoded = map(ChangeOdds(prior).chances, of_words, (t.values for t in scored))
            else:
                drift = self.learnt.get("drift", _RELEASED_DRIFT)
                decoded = map(ChangePoint(prior, drift).chances, log_odds)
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

    def _ends(self, text: str, ends: list[int]) -> list[int]:
        return normalised_positions(text, ends) if self.normalise else ends


def _machine_part_log_odds(tokens: Tokens, changes: Tokens | None) -> float:
    """From the mean odds of a change, or else from the ending that most looks a machine's."""
    if not len(tokens.values):
        return 0.0
    if changes:
        return float(logsumexp(changes.values) - np.log(len(changes.values)))
    counts = np.arange(1, len(tokens.values) + 1) + _PRIOR_TOKENS
    return float((tokens.values[::-1].cumsum() / counts).max())


def word_log_odds(tokens: Tokens, ends: Sequence[int], *, first_only: bool = False) -> np.ndarray:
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


# The prior is over ln(words + 5), which is smoothed by about a factor of 1.5.
_OFFSET, _LOG_BANDWIDTH = 5, 0.4
_GRID = np.linspace(0, 12, 241)
# This much of a prior is spread evenly, so that clear evidence can put a boundary anywhere.
_EVEN_SHARE = 0.02
# In a new domain, odds that were learnt in another are too sure of themselves.
_TEMPERATURE = 1.3
# The odds of a change that leaves no trace.
_UNSEEN = 0.2
# The log-odds that a text ends before its change, and how they fall as its last tokens look a
# machine's. These constants were chosen on subtask C's dev split and on other corpora.
_UNSTARTED, _UNSTARTED_SLOPE, _ENDING_TOKENS = 2.0, 5.0, 60


@dataclass(frozen=True)
class ChangeOdds:
    """Decodes each word's odds of a change.

    Its prior is on the number of human words, and knows nothing of a text's length.
    """

    prior: list[float]
    """The share of boundaries below each point of `_GRID`."""

    @classmethod
    def fit(cls, labels: Sequence[int]) -> Self:
        counts, _ = np.histogram(np.log(np.add(labels, _OFFSET + 0.5)), _GRID)
        smooth = gaussian_filter1d(counts / len(labels), _LOG_BANDWIDTH / _GRID[1])
        return cls([0, *np.cumsum((1 - _EVEN_SHARE) * smooth + _EVEN_SHARE / len(smooth)).tolist()])

    def chances(self, log_odds: np.ndarray, of_tokens: np.ndarray) -> np.ndarray:
        """For each word, the probability that the machine has started by then.

        `of_tokens` are the log-odds that a machine wrote each token. A word whose `log_odds` are
        NaN starts nothing. The last word also stands for a start that is yet to come.
        """
        below = np.interp(np.log(np.arange(len(log_odds) + 1) + _OFFSET), _GRID, self.prior)
        shares = np.diff(below, append=1).clip(min=1e-12)
        evidence = np.logaddexp(np.nan_to_num(log_odds) / _TEMPERATURE, np.log(_UNSEEN))
        evidence[np.isnan(log_odds)] = -np.inf
        ending = of_tokens[-_ENDING_TOKENS:].mean() if len(of_tokens) else 0
        unstarted = _UNSTARTED - _UNSTARTED_SLOPE * ending
        posterior = softmax(np.append(evidence, unstarted) + np.log(shares))
        return np.append(posterior[:-2].cumsum(), 1)


_BINS = 100
# The prior is smoothed over this share of a text's length.
_BANDWIDTH = 0.04
# A tagger's usual log-odds: below 0 by this much on human words, and above on a machine's.
_LEVEL = 4.0
# How far those levels move from text to text, and in a new domain: a standard deviation.
# With the lesser one, which 0.2.0 had, a tagger that leans to machine puts boundaries too early.
_DRIFT, _RELEASED_DRIFT = 5.0, 2.0
# A tagger errs in runs, so about this many words count as one observation.
_RUN = 60
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class ChangePoint:
    """Decodes each word's log-odds of machine."""

    prior: list[float]
    """The density of the human part's share of a text, in equal steps from 0 to 1."""
    drift: float = _DRIFT

    @classmethod
    def fit(cls, shares: Sequence[float]) -> Self:
        counts, _ = np.histogram(shares, _BINS, (0, 1), density=True)
        smooth = gaussian_filter1d(counts, _BANDWIDTH * _BINS, mode="reflect")
        return cls(((1 - _EVEN_SHARE) * smooth + _EVEN_SHARE).tolist())

    def chances(self, log_odds: np.ndarray) -> np.ndarray:
        """For each word, the probability that the machine has started by then.

        The log-odds are taken to lie around one level before the boundary, and around another from
        it on. Both levels are integrated out, since a tagger may lean either way on a whole text.
        Where no step shows, the prior decides. A word whose log-odds are NaN starts nothing.
        """
        words = np.flatnonzero(~np.isnan(log_odds))
        if not len(words):
            words, log_odds = np.arange(len(log_odds)), np.zeros(len(log_odds))
        prior = np.array(self.prior)[words * len(self.prior) // len(log_odds)]
        posterior = np.zeros(len(log_odds))
        posterior[words] = softmax(_log_likelihoods(log_odds[words], self.drift) + np.log(prior))
        return posterior.cumsum()


def _log_likelihoods(values: np.ndarray, drift: float) -> np.ndarray:
    """Of each value being the first of the second level, up to a constant."""
    before = np.arange(len(values))
    counts = np.stack([before, len(values) - before])
    after = values[::-1].cumsum()[::-1]
    totals = np.stack([after[0] - after, after])
    explained = (totals**2 / counts.clip(min=1)).sum(axis=0).max()
    variance = _RUN * max((values @ values - explained) / len(values), _LEAST_VARIANCE)
    precisions = counts / variance + drift**-2
    pulls = totals / variance + np.array([[-_LEVEL], [_LEVEL]]) * drift**-2
    return np.asarray((pulls**2 / precisions - np.log(precisions)).sum(axis=0) / 2)


def product(members: Sequence[np.ndarray], powers: Sequence[float]) -> np.ndarray:
    """The members' chances of each boundary, multiplied. Each is first raised to its power."""
    posteriors = (softmax(np.dot(powers, logs)) for logs in _log_chances(members))
    return BOUNDARY.of_words([words.cumsum().round(_DECIMALS) for words in posteriors])


def fit_powers(members: Sequence[np.ndarray], labels: np.ndarray) -> list[float]:
    """Those under which the true boundaries are likeliest."""
    texts = _log_chances(members)

    def loss(powers: np.ndarray) -> float:
        scores = (log_softmax(powers @ logs) for logs in texts)
        true = [own[min(n, len(own) - 1)] for own, n in zip(scores, labels, strict=True)]
        return -float(np.mean(true))

    return list(minimize(loss, np.ones(len(members)), bounds=[(0, None)] * len(members)).x.tolist())


def _log_chances(members: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each text, a row for each member. No member may rule a boundary out."""
    chances = (np.diff(np.stack(own), prepend=0).clip(min=0) for own in zip(*members, strict=True))
    return [np.log(own + _EVEN_SHARE / own.shape[1]) for own in chances]
