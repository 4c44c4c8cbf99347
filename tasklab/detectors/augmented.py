"""A detector that also learns from attacked copies of its training rows."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from tasklab.attacks.catalogue import NAMES, Attacks
from tasklab.attacks.edits import EDITS, Scorer
from tasklab.context import current
from tasklab.data.rows import Dataset, column, numbers, spans_of, take, with_column
from tasklab.data.task import HUMAN, Task
from tasklab.detectors.base import current_code
from tasklab.detectors.calibrated import Wrapper, fitted_copy
from tasklab.detectors.description import Description
from tasklab.util.hashing import digest, texts_digest
from tasklab.util.seeds import random_for
from tasklab.util.settings import SHARE, choice, list_of, setting, whole_numbers

# Of the attacks and of how copies are chosen. Raise it when either changes.
VERSION = "1"


@dataclass
class Augmented(Wrapper, Attacks):
    """The copies are made in `fit`, so a fold never sees those of the rows that it scores."""

    attacks: list[str] = setting(
        [], "Each adds copies to every training fold.", list_of(choice(*NAMES))
    )
    strength: float = setting(0.2, "The share of possible places that an attack changes.", SHARE)
    share: float = setting(1.0, "Of the rows, that each attack copies.", SHARE)

    prefix: ClassVar[str] = "augment."

    def describe(self) -> Description:
        settings = {"attacks": self.attacks, "strength": self.strength, "share": self.share}
        settings |= self.fetch_models(self.attacks)
        return replace(
            self.detector.describe(), augment=whole_numbers(settings) | {"code": VERSION}
        )

    def uses_gpu(self) -> bool:
        return super().uses_gpu() or any(name not in EDITS for name in self.attacks)

    def check(self, task: Task) -> None:
        task.require_classes("augment.attacks would move the words that subtask C counts.")
        self.detector.check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        texts, is_machine = column(rows, "text"), numbers(rows, "label") != HUMAN
        seed, origins, copies = current().seed, list(range(len(texts))), []
        spans = spans_of(rows)
        for name in self.attacks:
            # People mistype too: were only machines' texts edited, a typo would be flagged.
            # What a model has reworded is no longer human, so those attacks leave humans alone.
            chosen = [
                row
                for row, text in enumerate(texts)
                if (name in EDITS or is_machine[row])
                and not spans[row]  # An attack would move them.
                and random_for(name + text, seed).random() < self.share
            ]
            attack = self.attack(name, lambda: self._victim(rows, task))
            attacked = attack([texts[row] for row in chosen], self.strength, seed)
            for row, copy in zip(chosen, attacked, strict=True):
                if copy != texts[row]:
                    origins.append(row)
                    copies.append(copy)
        self._copies = len(copies)
        # A copy keeps its row's unit, and so stays on its side of any inner split.
        self.detector.fit(with_column(take(rows, np.array(origins)), "text", texts + copies), task)

    def follows_class_shares(self) -> bool:
        return self.detector.follows_class_shares()

    def report(self) -> dict[str, Any]:
        return self.detector.report() | {"augment": {"copies": self._copies}}

    def _victim(self, rows: Dataset, task: Task) -> tuple[Scorer, str]:
        """The same detector, trained plainly."""
        plain, context = fitted_copy(self.detector, rows, task, "plain"), current()
        training_set = [texts_digest(column(rows, "text")), column(rows, "label"), context.seed]
        identity = digest(
            [plain.describe().deciding(), training_set, dict(context.trainer), current_code()]
        )
        return lambda texts: task.machine_scores(plain.probabilities(texts)), identity
