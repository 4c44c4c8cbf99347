"""Temperature scaling (Guo et al., 2017), and scores on the scale of human texts of one length."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtr


def fit_sharpness(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor for the logits, 1 / temperature, under which the labels are likeliest."""
    # Platt's softened targets: without them, rows that are all right would ask for certainty.
    doubt = 1 / (len(labels) + 2)
    targets = np.full(logits.shape, doubt / (logits.shape[1] - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def loss(exponent: float) -> float:
        return float(-(targets * log_softmax(np.exp(exponent) * logits, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-7, 7), method="bounded").x))


# In the standard deviations of a normal distribution. The last is the top 1%.
_LEVELS = np.array([-1.645, 0, 1.282, 2.326])
_STEP = np.log(2)
# With fewer, the top 1% would rest on one or two texts.
_ENOUGH_ROWS = 300


@dataclass(frozen=True)
class HumanScale:
    log_lengths: list[float]
    quantiles: list[list[float]]
    """For each length, the human scores at `_LEVELS`."""

    @classmethod
    def of(cls, scores: np.ndarray, log_lengths: np.ndarray) -> Self:
        """A step for each doubling of the length that has enough texts, or else one for all."""
        steps = np.round(log_lengths / _STEP)
        bins = [steps == step for step in np.unique(steps)]
        bins = [rows for rows in bins if rows.sum() >= _ENOUGH_ROWS] or [np.isfinite(steps)]
        return cls(
            [float(log_lengths[rows].mean()) for rows in bins],
            [np.quantile(scores[rows], ndtr(_LEVELS), method="higher").tolist() for rows in bins],
        )

    def deviations(self, scores: np.ndarray, log_lengths: np.ndarray) -> np.ndarray:
        """The scores, changed so that human texts of each length are standard normal."""
        known = np.transpose(self.quantiles)
        table = np.column_stack([np.interp(log_lengths, self.log_lengths, q) for q in known])
        rows = np.arange(len(scores))
        lower = (scores[:, None] > table[:, 1:-1]).sum(axis=1)
        start, gap = table[rows, lower], np.diff(table, axis=1)[rows, lower]
        # Where humans do not vary, nothing is known of how unusual another score is.
        share = np.divide(scores - start, gap, np.zeros(len(scores)), where=gap > 1e-9)
        return np.asarray(_LEVELS[lower] + share * np.diff(_LEVELS)[lower])
