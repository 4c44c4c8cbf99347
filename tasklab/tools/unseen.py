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

    def among(self, rows: Sequence[Row]) -> tuple[list[Row], Sketches]:
        """A near-duplicate of a training text is not unseen, and nor is an attacked copy."""
        sketches = Sketches.of([row.text for row in rows])
        is_seen = sketches.found_in(self.trained_on)
        self._origins |= {(row.group, row.model) for row in compress(rows, is_seen) if row.group}
        is_seen |= [
            is_attack(row.extras.get("attack")) and (row.group, row.model) in self._origins
            for row in rows
        ]
        keys = list(compress(sketches.keys, ~is_seen))
        return list(compress(rows, ~is_seen)), Sketches(keys, sketches.signatures[~is_seen])
