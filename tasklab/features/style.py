"""Measures of style that need only the text itself."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from tasklab.features.tokenising import split_words
from tasklab.text.segments import sentence_spans

_MARKS = ",.;:!?-()\"'/"
_SYLLABLE = re.compile(r"[aeiouy]+")
_MATTR_WINDOW = 50
_MTLD_FLOOR = 0.72
_HDD_DRAWS = 42


def words_of(text: str) -> list[str]:
    return [word for word in split_words(text) if word[-1].isalnum()]


def measure(text: str) -> dict[str, dict[str, float]]:
    """For each group of measures, their names and values. All are finite for any text."""
    words = words_of(text) or [""]
    sentences = [len(words_of(text[start:end])) for start, end in sentence_spans(text)]
    lengths = np.array([length for length in sentences if length] or [1])
    return {
        "burstiness": burstiness(lengths),
        "diversity": diversity(words),
        "repetition": repetition(text, words),
        "punctuation": punctuation(text, len(words)),
        "readability": readability(words, float(lengths.mean())),
    }


def burstiness(lengths: np.ndarray) -> dict[str, float]:
    steps = np.abs(np.diff(lengths))
    return {
        "sentence_length": lengths.mean(),
        "sentence_length_sd": lengths.std(),
        "sentence_length_variation": lengths.std() / lengths.mean(),
        "sentence_length_step": steps.sum() / max(1, len(steps)) / lengths.mean(),
    }


def diversity(words: Sequence[str]) -> dict[str, float]:
    counts = np.array(list(Counter(words).values()))
    return {
        "ttr": len(counts) / len(words),
        "mattr": mattr(words),
        "mtld": (_mtld_pass(words) + _mtld_pass(words[::-1])) / 2,
        "hdd": hdd(counts),
        "hapax_share": float((counts == 1).mean()),
    }


def mattr(words: Sequence[str]) -> float:
    """The mean type-token ratio of a moving window (Covington and McFall, 2010)."""
    size = min(_MATTR_WINDOW, len(words))
    windows = len(words) - size + 1
    last_seen: dict[str, int] = {}
    total = 0
    for position, word in enumerate(words):
        # The windows in which this is the word's first occurrence.
        earliest = max(last_seen.get(word, -1) + 1, position - size + 1)
        total += max(0, min(position, windows - 1) - earliest + 1)
        last_seen[word] = position
    return total / (size * windows)


def _mtld_pass(words: Sequence[str]) -> float:
    """How many words it takes for the type-token ratio to fall (McCarthy and Jarvis, 2010)."""
    factors, length, ratio = 0, 0, 1.0
    seen: set[str] = set()
    for word in words:
        seen.add(word)
        length += 1
        if (ratio := len(seen) / length) <= _MTLD_FLOOR:
            factors, length, ratio, seen = factors + 1, 0, 1.0, set()
    return len(words) / ((factors + (1 - ratio) / (1 - _MTLD_FLOOR)) or 1)


def hdd(counts: np.ndarray) -> float:
    """The expected type-token ratio of 42 words drawn at random."""
    total = counts.sum()
    draws, others = min(_HDD_DRAWS, total), total - counts
    can_miss = others[others >= draws]
    ways = gammaln(can_miss + 1) - gammaln(can_miss - draws + 1)
    missed = np.exp(ways - gammaln(total + 1) + gammaln(total - draws + 1))
    return float((len(counts) - missed.sum()) / draws)


def ngrams(words: Sequence[str], size: int) -> list[str]:
    return [" ".join(words[start : start + size]) for start in range(len(words) - size + 1)]


def repetition(text: str, words: Sequence[str]) -> dict[str, float]:
    grams = {size: ngrams(words, size) or [""] for size in (2, 3, 4)}
    encoded = text.encode()
    return {
        f"repeated_{n}grams": 1 - len(set(terms)) / len(terms) for n, terms in grams.items()
    } | {"compression": len(encoded) / len(zlib.compress(encoded))}


def punctuation(text: str, words: int) -> dict[str, float]:
    return {f"mark {mark}": text.count(mark) / words for mark in _MARKS} | {
        "capitals": sum(map(str.isupper, text)) / words,
        "digits": sum(map(str.isdigit, text)) / words,
    }


def readability(words: Sequence[str], sentence_length: float) -> dict[str, float]:
    """Syllables are runs of vowels, less a silent e. The formulas are for English."""
    syllables = np.array([max(1, len(_SYLLABLE.findall(w.removesuffix("e")))) for w in words])
    letters = np.array([len(word) for word in words])
    return {
        "word_length": letters.mean(),
        "word_length_sd": letters.std(),
        "flesch": 206.835 - 1.015 * sentence_length - 84.6 * syllables.mean(),
        "flesch_kincaid": 0.39 * sentence_length + 11.8 * syllables.mean() - 15.59,
        "automated_readability": 4.71 * letters.mean() + 0.5 * sentence_length - 21.43,
        "gunning_fog": 0.4 * (sentence_length + 100 * (syllables >= 3).mean()),
    }
