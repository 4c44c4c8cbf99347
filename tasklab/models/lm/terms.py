"""What each token adds to the statistics of a pair of models, and what kind of token it is."""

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
# A model is often given this many tokens of a person's text to continue.
_PROMPT_TOKENS = 30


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
