"""What each token adds to the statistics of a pair of models."""

import numpy as np

from tasklab.models.lm.statistics import alignment
from tasklab.models.lm.tokens import ScoredTokens

TERMS = (
    *("log_probability", "log_rank", "entropy", "top", "backward"),
    # How much likelier the token is than the model expects, in its standard deviations there.
    "excess",
    # Where the token lies in the model's distribution: uniform, in text that the model sampled.
    "quantile",
    # The terms of IRM, Fast-DetectGPT under a pair, and LAPD. They cancel the topic.
    *("gain", "twin_excess", "leaning"),
    *("entropy_shift", "divergence"),
)


def token_terms(tokens: ScoredTokens) -> np.ndarray:
    """A row for each token, and a column for each of `TERMS`."""
    own, twin = tokens["log_probability"], tokens.partner["log_probability"]
    entropy, cross = tokens["entropy"], tokens.cross
    return np.column_stack(
        [
            *(own, np.log(tokens["rank"]), entropy, tokens["top"], tokens["backward"]),
            _standardised(own, -entropy, tokens["variance"]),
            tokens["mass"] - np.exp(own) / 2,
            twin - own,
            _standardised(twin, cross("mean"), cross("variance")),
            _standardised(alignment(tokens), cross("alignment_mean"), cross("alignment_variance")),
            tokens.partner["entropy"] - entropy,
            -cross("mean") - entropy,
        ]
    )


def _standardised(values: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The 1 keeps one surprise, where the model was certain, from outweighing the text."""
    return np.asarray((values - means) / np.sqrt(variances + 1))
