"""What an audit measures: recall under attack, false positives by group, and both by length."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np

from tasklab.attacks.catalogue import Attack
from tasklab.data.names import in_one_spelling
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, HUMAN
from tasklab.errors import require
from tasklab.evaluation.assessment import Result, assess
from tasklab.evaluation.gold import GoldRows, Predictions, is_attack
from tasklab.evaluation.metrics import Rate, count_units, humans_needed, threshold_at_fpr
from tasklab.evaluation.tasks import is_remnant
from tasklab.models.hub import fetch_model
from tasklab.text.normalise import normalise
from tasklab.text.segments import count_words, first_words
from tasklab.tools.detector import NamedDetector
from tasklab.tools.score_file import altered_id

_LENGTHS = (25, 50, 100, 200, 400, 800)
_MOST_GROUPS = 50
# A group's length is taken at this quantile, so that cutting to it keeps most of the group.
_SHORT = 0.25
# Fewer texts say too little of a group to single it out, or to cut the others to its length.
SMALLEST_GROUP = 10


class Measures:
    """A detector, and the rows of a file that it was not trained on."""

    def __init__(
        self, detector: NamedDetector, rows: list[Row], file: str, max_words: int | None
    ) -> None:
        ((_, unseen, sketches),) = detector.unseen(lambda: [rows])
        require(unseen, f"The detector was trained on every text of {file}. Audit it on others.")
        units = sketches.units([row.group for row in unseen]).tolist()
        # By id, so that a text keeps its unit when it is cut or attacked.
        self._unit_of = dict(zip((row.id for row in unseen), units, strict=True))
        self._detector, self._text_of = detector, {row.id: row.text for row in unseen}
        left_out = {"texts that the detector was trained on, or copies": len(rows) - len(unseen)}
        for label, side in enumerate(BINARY.classes):
            left, given = (sum(row.label == label for row in part) for part in (unseen, rows))
            if is_remnant(left, given - left):
                unseen = [row for row in unseen if row.label != label]
                left_out[f"further {side} texts, too few to stand for the {given:,}"] = left
        require(unseen, f"The detector was trained on nearly all of {file}. Audit it on others.")

        written = (row.extras.get("attack") for row in unseen)
        attacks = in_one_spelling(name if name and is_attack(name) else "" for name in written)
        humans: dict[str, list[Row]] = defaultdict(list)
        # The machine rows that the file itself marks as attacked, by their attack.
        self.attacked: dict[str, list[Row]] = defaultdict(list)
        for row, attack in zip(unseen, attacks, strict=True):
            row = replace(row, text=first_words(row.text, max_words)) if max_words else row
            (humans if row.label == HUMAN else self.attacked)[attack].append(row)
        self.humans, self.machines = humans.pop("", []), self.attacked.pop("", [])
        left_out["human texts that the file marks as attacked"] = sum(map(len, humans.values()))
        self.notes = [f"Every text was cut to {max_words:,} words."] if max_words else []
        self.notes += [f"Left out: {count:,} {what}." for what, count in left_out.items() if count]

    def judge(self, rows: Sequence[Row], words: int | None = None) -> Predictions:
        """With `words`, each is cut first. An altered text has an id of its own in a score file."""
        asked = []
        for row in rows:
            text = first_words(row.text, words) if words else row.text
            row_id = row.id if text == self._text_of[row.id] else altered_id(text)
            asked.append(replace(row, id=row_id, text=text))
        return self._detector.judge(asked).binary()

    @cached_property
    def _on_humans(self) -> Predictions:
        return self.judge(self.humans)

    def _assess(self, rows: Sequence[Row], predicted: Predictions, **options: Any) -> Result:
        labels, units = [row.label for row in rows], [self._unit_of[row.id] for row in rows]
        return assess(BINARY, GoldRows(np.array(labels), np.array(units)), predicted, **options)

    def _fpr(self, predicted: Predictions, among: np.ndarray | None = None) -> Rate:
        humans = self.humans if among is None else list(compress(self.humans, among))
        return self._assess(humans, predicted, intervals=["fpr"]).rate("fpr")

    def threshold(self, fpr: float) -> dict[str, Any] | None:
        """The one at which recall is measured, and the human texts that it flags."""
        units = np.array([self._unit_of[row.id] for row in self.humans])
        if count_units(units) < humans_needed(fpr):
            return None
        above = threshold_at_fpr(scores := np.asarray(self._on_humans.scores), fpr)
        return {"score": above, "fpr": self._fpr(Predictions(labels=1 * (scores > above)))}

    def recall(
        self,
        rows: Sequence[Row],
        originals: Sequence[Row | None],
        fpr: float,
        encoder: str | None,
    ) -> dict[str, Any]:
        """Of machine rows, each with the row that it was made from where that is known."""
        predicted = Predictions.joined(
            [self._on_humans, self.judge(rows)] if self.humans else [self.judge(rows)]
        )
        result = self._assess([*self.humans, *rows], predicted, fprs={"at_fpr": fpr})
        auroc = {"value": result.metrics.get("auroc"), "interval": result.intervals.get("auroc")}
        pairs = [(a.text, b.text) for a, b in zip(originals, rows, strict=True) if a is not None]
        return {
            "texts": len(rows),
            "changed": sum(a != b for a, b in pairs) if pairs else None,
            "similarity": _similarity(pairs, encoder) if pairs and encoder else None,
            "own_recall": result.rate("recall"),
            "auroc": None if "auroc" in result.undefined else auroc,
            "recall": None if "at_fpr" in result.undefined else result.rate("at_fpr"),
        }

    def originals_of(self, rows: Sequence[Row]) -> list[Row | None]:
        """The one clean row of the same group and generator."""
        clean: dict[Any, Row | None] = {}
        for row in self.machines:
            clean[row.group, row.model] = None if (row.group, row.model) in clean else row
        return [clean.get((row.group, row.model)) if row.group else None for row in rows]

    def groups_by(self, column: str) -> np.ndarray:
        written = [row.extras.get(column) for row in self.humans]
        require(any(written), f"--by {column}: no human row has a value in a column of that name.")
        values = in_one_spelling(value or "(blank)" for value in written)
        require(
            len(set(values)) <= _MOST_GROUPS,
            f"--by {column} has {len(set(values)):,} values, and the limit is {_MOST_GROUPS}.",
        )
        return np.array(values, dtype=object)

    def false_positives(self, groups: dict[str, np.ndarray]) -> dict[str, Any] | None:
        """At the detector's own decision: a threshold set on these texts would prove nothing."""
        if self._on_humans.labels is None:
            return None
        words, by_length = np.array([count_words(row.text) for row in self.humans]), {}
        for low, high in pairwise([0, *_LENGTHS, np.inf]):
            if (band := (words >= low) & (words < high)).any():
                name = f"{low} or more" if high == np.inf else f"{low} to {high - 1}"
                by_length[name] = self._fpr(self._on_humans[band], band)
        by = {column: self._by_group(group_of, words) for column, group_of in groups.items()}
        return {"all": self._fpr(self._on_humans), "by_length": by_length, "by": by}

    def _by_group(self, group_of: np.ndarray, words: np.ndarray) -> dict[str, Any]:
        members = {name: group_of == name for name in sorted(set(group_of))}
        large = [rows for rows in members.values() if rows.sum() >= SMALLEST_GROUP]
        shortest = min(np.quantile(words[rows], _SHORT) for rows in large or members.values())
        is_long = words >= (equal := max(1, int(shortest)))
        cut = self.judge(list(compress(self.humans, is_long)), equal)
        rates = {
            name: {
                "median_words": float(np.median(words[rows])),
                "whole": self._fpr(self._on_humans[rows], rows),
                "at_equal_length": self._fpr(cut[rows[is_long]], rows & is_long),
            }
            for name, rows in members.items()
        }
        return {"equal_words": equal, "groups": rates}

    def length_curve(self, *sides: Sequence[Row]) -> list[dict[str, Any]]:
        """The same human and machine texts at each length, so that only the length changes."""
        median = min(np.median([count_words(row.text) for row in side]) for side in sides)
        lengths = [length for length in _LENGTHS if length <= median]
        longest = max(lengths, default=0)
        rows = [row for side in sides for row in side if count_words(row.text) >= longest]
        is_human, curve = np.array([row.label == HUMAN for row in rows]), []
        for length in lengths:
            predicted = self.judge(rows, length)
            result = self._assess(rows, predicted, intervals=["fpr", "recall"])
            scores = np.asarray(predicted.scores)
            apart = variation(scores[is_human], scores[~is_human])
            curve.append(
                {"words": length}
                | {name: result.rate(name) for name in ("fpr", "recall")}
                | {name: result.metrics.get(name) for name in ("balanced_accuracy", "auroc")}
                | {"total_variation": apart, "auroc_bound": auroc_bound(apart)}
            )
        return curve


def attack_rows(rows: Sequence[Row], attack: Attack, strength: float, seed: int) -> list[Row]:
    """The same rows in the same order, with the machines' texts attacked."""
    attacked = iter(attack([row.text for row in rows if row.label], strength, seed))
    return [replace(row, text=next(attacked)) if row.label else row for row in rows]


def _similarity(pairs: list[tuple[str, str]], encoder: str) -> float:
    """Normalised, or the encoder would be fooled by what no reader can see."""
    from tasklab.features.sbert import Sbert

    differing = [forms for pair in pairs if len(forms := set(map(normalise, pair))) > 1]
    if not differing:
        return 1.0
    fetch_model(encoder, None, "--sbert")  # So that an error names the option.
    vectors = Sbert(encoder).transform([text for forms in differing for text in sorted(forms)])
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return float(1 - (1 - (vectors[::2] * vectors[1::2]).sum(axis=1)).sum() / len(pairs))


def variation(human: np.ndarray, machine: np.ndarray) -> float:
    """The most that one threshold separates: a lower bound on the texts' total variation."""
    levels = np.concatenate([human, machine])
    below = [np.sort(side).searchsorted(levels, "right") / len(side) for side in (human, machine)]
    return float(np.abs(below[0] - below[1]).max())


def auroc_bound(total_variation: float) -> float:
    """The most that any detector can reach (Sadasivan et al., 2023)."""
    return 0.5 + total_variation - total_variation**2 / 2
