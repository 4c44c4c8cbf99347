"""Whom a detector accuses, and how its verdicts depend on length."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np

from tasklab.data.names import in_one_spelling
from tasklab.data.rows import Row
from tasklab.detectors.base import Detector
from tasklab.errors import require
from tasklab.evaluation.intervals import rate_of
from tasklab.text.words import count_words, first_words
from tasklab.tools.audit.rates import auroc, auroc_bound, variation
from tasklab.tools.audit.texts import Judged, judge, value_of

_LENGTHS = (25, 50, 100, 200, 400, 800)
_MOST_GROUPS = 50
# A group's length is taken at this quantile, so that cutting to it keeps most of the group.
_SHORT = 0.25
# Fewer texts say too little of a group to single it out, or to cut the others to its length.
SMALLEST_GROUP = 10
BLANK = "(blank)"


def groups_by(humans: Sequence[Row], name: str) -> np.ndarray:
    written = [value_of(row, name) for row in humans]
    require(any(written), f"--by {name}: no human row has a value in a column of that name.")
    values = in_one_spelling(value or BLANK for value in written)
    require(
        len(set(values)) <= _MOST_GROUPS,
        f"--by {name} has {len(set(values)):,} values, and the limit is {_MOST_GROUPS}.",
    )
    return np.array(values, dtype=object)


def false_accusations(
    detector: Detector, humans: Sequence[Row], judged: Judged, groups: dict[str, np.ndarray]
) -> dict[str, Any]:
    """At the detector's own decision: a threshold set on these very texts would prove nothing."""
    words = np.array([count_words(row.text) for row in humans])
    bands = {
        f"{low} or more" if high == np.inf else f"{low} to {high - 1}": (words >= low)
        & (words < high)
        for low, high in pairwise([0, *_LENGTHS, np.inf])
    }
    return {
        "all": rate_of(judged.flagged),
        "by_length": {k: rate_of(judged.flagged[v]) for k, v in bands.items() if v.any()},
        "by": {k: _by_group(detector, humans, judged, of, words) for k, of in groups.items()},
    }


def _by_group(
    detector: Detector, humans: Sequence[Row], judged: Judged, of: np.ndarray, words: np.ndarray
) -> dict[str, Any]:
    members = {name: of == name for name in sorted(set(of))}
    large = [rows for rows in members.values() if rows.sum() >= SMALLEST_GROUP] or members.values()
    equal = max(1, int(min(np.quantile(words[rows], _SHORT) for rows in large)))
    is_long = words >= equal
    cut = judge(detector, [first_words(row.text, equal) for row in compress(humans, is_long)])
    return {
        "equal_words": equal,
        "groups": {
            name: {
                "median_words": float(np.median(words[rows])),
                "whole": rate_of(judged.flagged[rows]),
                "at_equal_length": rate_of(cut.flagged[rows[is_long]]),
            }
            for name, rows in members.items()
        },
    }


def length_curve(detector: Detector, sides: Sequence[Sequence[Row]]) -> list[dict[str, Any]]:
    """The same human and machine texts at each length, so that only the length changes."""
    words = [np.array([count_words(row.text) for row in side]) for side in sides]
    lengths = [n for n in _LENGTHS if n <= min(np.median(counts) for counts in words)]
    curve = []
    for length in lengths:
        human, machine = (
            judge(detector, [first_words(row.text, length) for row in compress(side, long)])
            for side, long in zip(sides, (counts >= lengths[-1] for counts in words), strict=True)
        )
        apart = variation(human.scores, machine.scores)
        curve.append(
            {
                "words": length,
                "fpr": rate_of(human.flagged),
                "recall": rate_of(machine.flagged),
                "balanced_accuracy": float(1 - human.flagged.mean() + machine.flagged.mean()) / 2,
                "auroc": auroc(human.scores, machine.scores),
                "total_variation": apart,
                "auroc_bound": auroc_bound(apart),
            }
        )
    return curve
