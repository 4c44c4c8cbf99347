"""How far formatting and length alone tell the classes apart, without reading a word."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from tasklab.evaluation.folds import Fold
from tasklab.util.texts import by_blocks

# How far above the majority class an accuracy must be to count as a shortcut.
MARGIN = 0.15
# Finding the loaded libraries takes as long as a small fit.
_thread_pools = cache(ThreadpoolController)

_UNUSUAL_SPACE = re.compile("[\u00a0\u00ad\u2000-\u200f\u2028-\u202f\u2060\u3000\ufeff]")
_TYPOGRAPHIC = re.compile("[\u2013\u2014\u2018\u2019\u201c\u201d\u2026]")


def _matches(pattern: re.Pattern[str]) -> Callable[[str], int]:
    return lambda text: 0 if text.isascii() else len(pattern.findall(text))


FORMATTING: dict[str, Callable[[str], float]] = {
    "line breaks": lambda text: text.count("\n"),
    "line breaks per character": lambda text: text.count("\n") / (len(text) or 1),
    "blank lines": lambda text: text.count("\n\n") + text.count("\n\r\n"),
    "carriage returns": lambda text: text.count("\r"),
    "tabs": lambda text: text.count("\t"),
    "double spaces": lambda text: text.count("  "),
    "leading spaces": lambda text: len(text) - len(text.lstrip(" ")),
    "leading line break": lambda text: text[:1] in ("\n", "\r"),
    "trailing spaces": lambda text: len(text) - len(text.rstrip(" ")),
    "trailing line break": lambda text: text[-1:] in ("\n", "\r"),
    "unusual spaces": _matches(_UNUSUAL_SPACE),
    "typographic quotes and dashes": _matches(_TYPOGRAPHIC),
}
LENGTH: dict[str, Callable[[str], float]] = {"length in characters": len}
MARKS = FORMATTING | LENGTH


def measure(texts: Sequence[str]) -> np.ndarray:
    """A row for each text and a column for each of MARKS."""
    return np.concatenate(list(by_blocks(_marks, texts, "Measuring formatting")))


def _marks(texts: Sequence[str]) -> np.ndarray:
    return np.array([[count(text) for count in MARKS.values()] for text in texts], np.float32)


def guess(train: np.ndarray, labels: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """The labels that a small tree ensemble gives `scored`."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    trees = HistGradientBoostingClassifier(
        max_iter=30,
        learning_rate=0.2,
        max_depth=4,
        min_samples_leaf=5,
        early_stopping=False,
        random_state=0,
    )
    # On so few columns, threads mostly wait for each other, and for torch's.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        return np.asarray(trees.fit(train, labels).predict(scored))


def cross_validated_accuracy(marks: np.ndarray, labels: np.ndarray, folds: Sequence[Fold]) -> float:
    right = (
        guess(marks[fold.train], labels[fold.train], marks[fold.scored]) == labels[fold.scored]
        for fold in folds
    )
    return float(np.concatenate(list(right)).mean())
