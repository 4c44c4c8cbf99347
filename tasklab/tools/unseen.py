"""The rows that a detector was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from tasklab.data.rows import Row
from tasklab.evaluation.gold import is_attack
from tasklab.text.duplicates import Sketches


@dataclass
class Unseen:
    trained_on: Sketches
    _origins: set[tuple[str, str | None]] = field(default_factory=set)

    def among(
        self, rows: Sequence[Row], attacks: Sequence[str | None], sketches: Sketches | None = None
    ) -> list[Row]:
        """A near-duplicate of a training text is not unseen, and nor is an attacked copy."""
        is_seen = (sketches or Sketches.of([row.text for row in rows])).found_in(self.trained_on)
        self._origins |= {(row.group, row.model) for row in compress(rows, is_seen) if row.group}
        return [
            row
            for row, attack, seen in zip(rows, attacks, is_seen, strict=True)
            if not (seen or (is_attack(attack) and (row.group, row.model) in self._origins))
        ]
