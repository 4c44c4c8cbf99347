"""From each word's log-odds to where in the text the machine starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

_BINS = 100
# The prior is smoothed over this share of a text's length.
_BANDWIDTH = 0.04
# This much of it is spread evenly, so that clear evidence can put a boundary anywhere.
_EVEN_SHARE = 0.02
# A tagger's usual log-odds: below 0 by this much on human words, and above on a machine's.
_LEVEL = 4.0
# How far those levels move from text to text, and in a new domain: a standard deviation.
_DRIFT = 2.0
# A tagger errs in runs, so about this many words count as one observation.
_RUN = 60
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class ChangePoint:
    prior: list[float]
    """The density of the human part's share of a text, in equal steps from 0 to 1."""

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
        posterior[words] = softmax(_log_likelihoods(log_odds[words]) + np.log(prior))
        return posterior.cumsum()


def _log_likelihoods(values: np.ndarray) -> np.ndarray:
    """Of each value being the first of the second level, up to a constant."""
    before = np.arange(len(values))
    counts = np.stack([before, len(values) - before])
    after = values[::-1].cumsum()[::-1]
    totals = np.stack([after[0] - after, after])
    explained = (totals**2 / counts.clip(min=1)).sum(axis=0).max()
    variance = _RUN * max((values @ values - explained) / len(values), _LEAST_VARIANCE)
    precisions = counts / variance + _DRIFT**-2
    pulls = totals / variance + np.array([[-_LEVEL], [_LEVEL]]) * _DRIFT**-2
    return np.asarray((pulls**2 / precisions - np.log(precisions)).sum(axis=0) / 2)
