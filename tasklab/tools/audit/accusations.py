"""A detector's false positives by group, and how its verdicts depend on length."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np

from tasklab.data.names import in_one_spelling
from tasklab.data.rows import Row
from tasklab.data.task import HUMAN
from tasklab.detectors.base import Detector
from tasklab.errors import require
from tasklab.evaluation.gold import Predictions
from tasklab.evaluation.intervals import Rate
from tasklab.text.segments import count_words, first_words
from tasklab.tools.audit.texts import Texts, judge

_LENGTHS = (25, 50, 100, 200, 400, 800)
_MOST_GROUPS = 50
# A group's length is taken at this quantile, so that cutting to it keeps most of the group.
_SHORT = 0.25
# Fewer texts say too little of a group to single it out, or to cut the others to its length.
SMALLEST_GROUP = 10
BLANK = "(blank)"


def groups_by(humans: Sequence[Row], name: str) -> np.ndarray:
    written = [row.extras.get(name) for row in humans]
    require(any(written), f"--by {name}: no human row has a value in a column of that name.")
    values = in_one_spelling(value or BLANK for value in written)
    require(
        len(set(values)) <= _MOST_GROUPS,
        f"--by {name} has {len(set(values)):,} values, and the limit is {_MOST_GROUPS}.",
    )
    return np.array(values, dtype=object)


def false_accusations(
    detector: Detector, texts: Texts, predicted: Predictions, groups: dict[str, np.ndarray]
) -> dict[str, Any]:
    """At the detector's own decision: a threshold set on these very texts would prove nothing."""
    words = np.array([count_words(row.text) for row in texts.humans])

    def fpr(rows: np.ndarray, of_rows: Predictions) -> Rate:
        humans = list(compress(texts.humans, rows))
        return texts.assess(humans, of_rows, intervals=["fpr"]).rate("fpr")

    def by_group(group_of: np.ndarray) -> dict[str, Any]:
        members = {name: group_of == name for name in sorted(set(group_of))}
        large = [rows for rows in members.values() if rows.sum() >= SMALLEST_GROUP]
        shortest = min(np.quantile(words[rows], _SHORT) for rows in large or members.values())
        is_long = words >= (equal := max(1, int(shortest)))
        cut = _judge_cut(detector, list(compress(texts.humans, is_long)), equal)
        rates = {
            name: {
                "median_words": float(np.median(words[rows])),
                "whole": fpr(rows, predicted[rows]),
                "at_equal_length": fpr(rows & is_long, cut[rows[is_long]]),
            }
            for name, rows in members.items()
        }
        return {"equal_words": equal, "groups": rates}

    by_length = {}
    for low, high in pairwise([0, *_LENGTHS, np.inf]):
        if (band := (words >= low) & (words < high)).any():
            name = f"{low} or more" if high == np.inf else f"{low} to {high - 1}"
            by_length[name] = fpr(band, predicted[band])
    return {
        "all": texts.assess(texts.humans, predicted).rate("fpr"),
        "by_length": by_length,
        "by": {column: by_group(group_of) for column, group_of in groups.items()},
    }


def length_curve(
    detector: Detector, texts: Texts, sides: Sequence[Sequence[Row]]
) -> list[dict[str, Any]]:
    """The same human and machine texts at each length, so that only the length changes."""
    median = min(np.median([count_words(row.text) for row in side]) for side in sides)
    lengths = [length for length in _LENGTHS if length <= median]
    longest = max(lengths, default=0)
    rows = [row for side in sides for row in side if count_words(row.text) >= longest]
    is_human, curve = np.array([row.label == HUMAN for row in rows]), []
    for length in lengths:
        predicted = _judge_cut(detector, rows, length)
        result = texts.assess(rows, predicted, intervals=["fpr", "recall"])
        scores = np.asarray(predicted.scores)
        apart = variation(scores[is_human], scores[~is_human])
        curve.append(
            {"words": length}
            | {name: result.rate(name) for name in ("fpr", "recall")}
            | {name: result.metrics[name] for name in ("balanced_accuracy", "auroc")}
            | {"total_variation": apart, "auroc_bound": auroc_bound(apart)}
        )
    return curve


def variation(human: np.ndarray, machine: np.ndarray) -> float:
    """The most that one threshold separates: a lower bound on the texts' total variation."""
    levels = np.concatenate([human, machine])
    below = [np.sort(side).searchsorted(levels, "right") / len(side) for side in (human, machine)]
    return float(np.abs(below[0] - below[1]).max())


def auroc_bound(total_variation: float) -> float:
    """The most that any detector can reach (Sadasivan et al., 2023)."""
    return 0.5 + total_variation - total_variation**2 / 2


def _judge_cut(detector: Detector, rows: Sequence[Row], words: int) -> Predictions:
    return judge(detector, [first_words(row.text, words) for row in rows])
