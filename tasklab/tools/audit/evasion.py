"""How much of its recall a detector keeps under each attack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tasklab.attacks.catalogue import Attack
from tasklab.data.rows import Row
from tasklab.detectors.base import Detector
from tasklab.evaluation.gold import Predictions
from tasklab.evaluation.intervals import count_units
from tasklab.evaluation.thresholds import humans_needed, threshold_at_fpr
from tasklab.features.sbert import Sbert
from tasklab.text.normalise import normalise
from tasklab.tools.audit.texts import Texts, judge


def attack_rows(rows: Sequence[Row], attack: Attack, strength: float, seed: int) -> list[Row]:
    """The same rows in the same order, with the machines' texts attacked."""
    attacked = iter(attack([row.text for row in rows if row.label], strength, seed))
    return [replace(row, text=next(attacked)) if row.label else row for row in rows]


@dataclass
class Evasion:
    detector: Detector
    texts: Texts
    fpr: float
    encoder: Sbert

    @cached_property
    def on_humans(self) -> Predictions:
        return judge(self.detector, [row.text for row in self.texts.humans])

    def threshold(self) -> dict[str, Any] | None:
        """The one at which recall is measured, and the human texts that it flags."""
        humans, scores = self.texts.humans, np.asarray(self.on_humans.scores)
        units = np.array([self.texts.unit_of[row.id] for row in humans])
        if count_units(units) < humans_needed(self.fpr):
            return None
        above = threshold_at_fpr(scores, self.fpr)
        flagged = Predictions(labels=1 * (scores > above))
        return {"score": above, "fpr": self.texts.assess(humans, flagged).rate("fpr")}

    def measure(self, rows: Sequence[Row], originals: Sequence[Row | None]) -> dict[str, Any]:
        """Of machine rows, each with the row that it was made from where that is known."""
        parts = [self.on_humans, judge(self.detector, [row.text for row in rows])]
        both, fprs = [*self.texts.humans, *rows], {"at_fpr": self.fpr}
        result = self.texts.assess(both, Predictions.joined(parts), fprs=fprs)
        auroc = {"value": result.metrics.get("auroc"), "interval": result.intervals.get("auroc")}
        pairs = [(a.text, b.text) for a, b in zip(originals, rows, strict=True) if a is not None]
        return {
            "texts": len(rows),
            "changed": sum(a != b for a, b in pairs) if pairs else None,
            "similarity": self._similarity(pairs) if pairs else None,
            "own_recall": result.rate("recall"),
            "auroc": None if "auroc" in result.undefined else auroc,
            "recall": None if "at_fpr" in result.undefined else result.rate("at_fpr"),
        }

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
    original_of: dict[Any, Row | None] = {}
    for row in clean:
        original_of[row.group, row.model] = None if (row.group, row.model) in original_of else row
    return (original_of.get((row.group, row.model)) if row.group else None for row in rows)
