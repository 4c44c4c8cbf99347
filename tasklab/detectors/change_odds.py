"""From each word's odds of a change to where in the text the machine starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

# The prior is over ln(words + 5), which is smoothed by about a factor of 1.5.
_OFFSET, _BANDWIDTH = 5, 0.4
_GRID = np.linspace(0, 12, 241)
# This much of it is spread evenly, so that clear evidence can put a boundary anywhere.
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
    """Its prior is on the number of human words, and knows nothing of a text's length."""

    prior: list[float]
    """The share of boundaries below each point of `_GRID`."""

    @classmethod
    def fit(cls, labels: Sequence[int]) -> Self:
        counts, _ = np.histogram(np.log(np.add(labels, _OFFSET + 0.5)), _GRID)
        smooth = gaussian_filter1d(counts / len(labels), _BANDWIDTH / _GRID[1])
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
