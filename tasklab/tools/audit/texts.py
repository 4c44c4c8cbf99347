"""The rows of an audit, and the detector under it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tasklab.data.names import in_one_spelling
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, HUMAN
from tasklab.detectors.base import Detector
from tasklab.errors import require
from tasklab.evaluation.assessment import Result, assess
from tasklab.evaluation.gold import GoldRows, Predictions, is_attack
from tasklab.evaluation.tasks.classes import is_remnant
from tasklab.text.duplicates import Sketches
from tasklab.text.segments import first_words
from tasklab.tools.unseen import Unseen


def judge(detector: Detector, texts: Sequence[str]) -> Predictions:
    return Predictions.binary(detector.task, detector.predict_proba(texts))


def attack_of(row: Row) -> str | None:
    name = row.extras.get("attack")
    return name if is_attack(name) else None


def sampled(rows: Sequence[Row], limit: int, seed: int) -> list[Row]:
    chosen = np.sort(np.random.default_rng(seed).permutation(len(rows))[:limit])
    return [rows[position] for position in chosen]


@dataclass
class Texts:
    humans: list[Row]
    machines: list[Row]
    """Both without an attack."""
    attacked: dict[str, list[Row]]
    """Machine rows that the file itself marks as attacked."""
    unit_of: dict[int | str, int]
    """By id, so that a text keeps its unit when it is cut or attacked."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def unseen(
        cls, rows: list[Row], file: str, trained_on: Sketches, max_words: int | None
    ) -> Self:
        unseen, sketches = Unseen(trained_on).among(rows)
        require(unseen, f"The detector was trained on every text of {file}. Audit it on others.")
        units = sketches.units([row.group for row in unseen]).tolist()
        unit_of = dict(zip((row.id for row in unseen), units, strict=True))
        notes = [f"Every text was cut to {max_words:,} words."] if max_words else []
        texts = cls([], [], {}, unit_of, notes)
        texts._note(len(rows) - len(unseen), "texts that the detector was trained on, or copies")
        for label, side in enumerate(BINARY.classes):
            left, given = (sum(row.label == label for row in part) for part in (unseen, rows))
            if is_remnant(left, given - left):
                unseen = [row for row in unseen if row.label != label]
                texts._note(left, f"further {side} texts, too few to stand for the {given:,}")
        require(unseen, f"The detector was trained on nearly all of {file}. Audit it on others.")
        attacks = in_one_spelling(attack_of(row) or "" for row in unseen)
        for row, attack in zip(unseen, attacks, strict=True):
            row = replace(row, text=first_words(row.text, max_words)) if max_words else row
            if not attack:
                (texts.humans if row.label == HUMAN else texts.machines).append(row)
            elif row.label != HUMAN:
                texts.attacked.setdefault(attack, []).append(row)
        altered = sum(row.label == HUMAN for row in unseen) - len(texts.humans)
        texts._note(altered, "human texts that the file marks as attacked")
        return texts

    def assess(self, rows: Sequence[Row], predicted: Predictions, **options: Any) -> Result:
        labels, units = [row.label for row in rows], [self.unit_of[row.id] for row in rows]
        return assess(BINARY, GoldRows(np.array(labels), np.array(units)), predicted, **options)

    def _note(self, count: int, what: str) -> None:
        if count:
            self.notes.append(f"Left out: {count:,} {what}.")
