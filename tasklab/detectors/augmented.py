"""A detector that also learns from attacked copies of its training rows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tasklab.attacks.catalogue import Arsenal
from tasklab.attacks.edits import EDITS
from tasklab.attacks.substitution import Scorer
from tasklab.context import Context, current
from tasklab.data.rows import column, numbers, take, with_column
from tasklab.data.task import HUMAN, Task
from tasklab.detectors.base import Spans, Wrapper, current_code
from tasklab.detectors.inner import inner_fit
from tasklab.errors import require, require_number
from tasklab.util.hashing import digest, texts_digest
from tasklab.util.seeds import random_for
from tasklab.util.settings import whole_numbers

if TYPE_CHECKING:
    from datasets import Dataset

# Of the attacks and of how copies are chosen. Raise it when either changes.
VERSION = "1"


@dataclass
class Augmented(Wrapper):
    """The copies are made in `fit`, so a fold never sees those of the rows that it scores."""

    attacks: list[str]
    strength: float
    share: float
    arsenal: Arsenal

    def describe(self) -> dict[str, Any]:
        require(
            isinstance(self.attacks, list),
            "augment.attacks must be a list, as in 'augment.attacks=[misspelling,paraphrase]'.",
        )
        require_number("augment.share", self.share, 0)
        require(self.share <= 1, f"augment.share is a share, from 0 to 1, not {self.share}.")
        settings = {"attacks": self.attacks, "strength": self.strength, "share": self.share}
        settings |= self.arsenal.prepare(self.attacks, [self.strength])
        return self.detector.describe() | {"augment": whole_numbers(settings) | {"code": VERSION}}

    def check(self, task: Task) -> None:
        require(not task.is_boundary, "augment.attacks would move the words that subtask C counts.")
        self.detector.check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        texts, is_machine = column(rows, "text"), numbers(rows, "label") != HUMAN
        seed, origins, copies = current().seed, list(range(len(texts))), []
        for name in self.attacks:
            # People mistype too: were only machines' texts edited, a typo would accuse its writer.
            # What a model has reworded is no longer human, so those attacks leave humans alone.
            chosen = [
                row
                for row, text in enumerate(texts)
                if (name in EDITS or is_machine[row])
                and random_for(name + text, seed).random() < self.share
            ]
            attack = self.arsenal.attack(name, lambda: self._victim(rows, task))
            attacked = attack([texts[row] for row in chosen], self.strength, seed)
            for row, copy in zip(chosen, attacked, strict=True):
                if copy != texts[row]:
                    origins.append(row)
                    copies.append(copy)
        self._copies = len(copies)
        # A copy keeps its row's unit, and so stays on its side of any inner split.
        self.detector.fit(with_column(take(rows, np.array(origins)), "text", texts + copies), task)

    def probabilities(self, texts: list[str], spans: Spans | None = None) -> np.ndarray:
        return self.detector.probabilities(texts, spans)

    def report(self) -> dict[str, Any]:
        return self.detector.report() | {"augment": {"copies": self._copies}}

    def save(self, folder: Path) -> None:
        self.detector.save(folder)

    def _victim(self, rows: Dataset, task: Task) -> tuple[Scorer, str]:
        """The same detector, trained plainly."""
        plain, context = self.detector.fresh(), current()
        with inner_fit("plain", log=Context.log):
            plain.fit(rows, task)
        lessons = [texts_digest(column(rows, "text")), column(rows, "label"), context.seed]
        identity = digest([plain.describe(), lessons, dict(context.trainer), current_code()])
        return lambda texts: task.machine_scores(plain.probabilities(texts)), identity
