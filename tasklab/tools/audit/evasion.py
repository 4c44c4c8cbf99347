"""How much of its recall a detector keeps under each attack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tasklab.attacks.catalogue import Attack
from tasklab.data.rows import Row, units_among
from tasklab.detectors.base import Detector
from tasklab.evaluation.intervals import rate_of
from tasklab.evaluation.thresholds import humans_needed
from tasklab.features.sbert import Sbert
from tasklab.text.normalise import normalise
from tasklab.tools.audit.rates import separation
from tasklab.tools.audit.texts import Judged, judge


def attack_rows(rows: Sequence[Row], attack: Attack, strength: float, seed: int) -> list[Row]:
    """The same rows in the same order, with the machines' texts attacked."""
    attacked = iter(attack([row.text for row in rows if row.label], strength, seed))
    return [replace(row, text=next(attacked)) if row.label else row for row in rows]


@dataclass
class Evasion:
    detector: Detector
    humans: list[Row]
    fpr: float
    encoder: Sbert

    @cached_property
    def on_humans(self) -> Judged:
        return judge(self.detector, [row.text for row in self.humans])

    def measure(self, rows: Sequence[Row], originals: Sequence[Row | None]) -> dict[str, Any]:
        """Of machine rows, each with the row that it was made from where that is known."""
        judged = judge(self.detector, [row.text for row in rows])
        pairs = [(a.text, b.text) for a, b in zip(originals, rows, strict=True) if a is not None]
        found = {
            "texts": len(rows),
            "changed": sum(a != b for a, b in pairs) if pairs else None,
            "similarity": self._similarity(pairs) if pairs else None,
            "own_recall": rate_of(judged.flagged),
            "auroc": None,
            "recall": None,
        }
        if self.humans:
            units = units_among([*self.humans, *rows])
            found |= separation(self.on_humans.scores, judged.scores, units, self.fpr)
        if len(self.humans) < humans_needed(self.fpr):
            found["recall"] = None
        return found

    def _similarity(self, pairs: list[tuple[str, str]]) -> float:
        """Normalised, or the encoder would be fooled by what no reader can see."""
        differing = [forms for pair in pairs if len(forms := set(map(normalise, pair))) > 1]
        if not differing:
            return 1.0
        vectors = self.encoder.transform([text for forms in differing for text in sorted(forms)])
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return float(1 - (1 - (vectors[::2] * vectors[1::2]).sum(axis=1)).sum() / len(pairs))


def originals_of(rows: Sequence[Row], clean: Sequence[Row]) -> Iterator[Row | None]:
    """The one clean row of the same group and generator."""
    found: dict[Any, Row | None] = {}
    for row in clean:
        found[row.group, row.model] = None if (row.group, row.model) in found else row
    return (found.get((row.group, row.model)) if row.group else None for row in rows)
