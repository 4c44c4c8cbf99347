"""A detector that also learns from altered copies of its training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from msgspec.structs import replace

from tasklab.attacks.catalogue import NAMES, Attacks
from tasklab.attacks.edits import EDITS, QueryScores
from tasklab.context import current
from tasklab.data.rows import Dataset, column, spans_of, take, with_column
from tasklab.data.task import BOUNDARY, HUMAN, Task
from tasklab.detectors.base import current_code
from tasklab.detectors.calibrated import Wrapper, fitted_copy
from tasklab.detectors.description import Description
from tasklab.errors import require
from tasklab.models.hub import fetch_model
from tasklab.util.hashing import digest, texts_digest
from tasklab.util.seeds import random_for
from tasklab.util.settings import SHARE, TEXT, choice, list_of, setting, whole_numbers

if TYPE_CHECKING:
    from tasklab.models.writer import Writer

# Of the attacks and of how copies are chosen. Raise it when either changes.
VERSION = "1"

Copy = tuple[int, str, int]
"""The position of its row, its text and its label."""


@dataclass
class Augmented(Wrapper, Attacks):
    """The copies are made in `fit`, so a fold never sees those of the rows that it scores."""

    attacks: list[str] = setting(
        [], "Attacks whose copies join each training fold.", list_of(choice(*NAMES))
    )
    strength: float = setting(0.2, "The share of possible places that an attack changes.", SHARE)
    continuers: list[str] = setting(
        [], "For subtask C: models that write new machine parts to train on.", list_of(TEXT)
    )
    share: float = setting(1.0, "The share of rows that each attack or model copies.", SHARE)

    prefix: ClassVar[str] = "augment."

    def describe(self) -> Description:
        settings = {"attacks": self.attacks, "strength": self.strength, "share": self.share}
        settings |= self.fetch_models(self.attacks)
        if self.continuers:
            settings["continuers"] = [writer.model.identity() for writer in self._writers()]
        return replace(
            self.detector.describe(), augment=whole_numbers(settings) | {"code": VERSION}
        )

    def uses_gpu(self) -> bool:
        with_models = self.continuers or set(self.attacks) - set(EDITS)
        return super().uses_gpu() or bool(with_models)

    def check(self, task: Task) -> None:
        if self.attacks:
            task.require_classes("augment.attacks would move the words that subtask C counts.")
        require(not self.continuers or task == BOUNDARY, "augment.continuers needs boundaries.")
        self.detector.check(task)

    def fit(self, rows: Dataset, task: Task) -> None:
        self.task = task
        copies = list(self._continued(rows) if self.continuers else self._attacked(rows, task))
        self._copies = len(copies)
        own = zip(count(), column(rows, "text"), column(rows, "label"))
        origins, texts, labels = map(list, zip(*own, *copies, strict=True))
        # A copy keeps its row's unit, and so stays on its side of any inner split.
        rows = with_column(take(rows, np.array(origins)), "text", texts)
        self.detector.fit(with_column(rows, "label", labels), task)

    def _writers(self) -> "list[Writer]":
        from tasklab.models.writer import Writer

        key = "augment.continuers"
        writers = [Writer(fetch_model(name, None, key), key) for name in self.continuers]
        require(all(one.is_causal for one in writers), f"{key} must name causal models.")
        return writers

    def _continued(self, rows: Dataset) -> Iterator[Copy]:
        from tasklab.detectors.continuations import continued

        pairs = zip(column(rows, "text"), column(rows, "label"), strict=True)
        openings = [" ".join(text.split(" ")[:label]) for text, label in pairs]
        for writer in self._writers():
            yield from continued(writer, openings, self.share)

    def _attacked(self, rows: Dataset, task: Task) -> Iterator[Copy]:
        texts, labels = column(rows, "text"), column(rows, "label")
        seed, spans = current().seed, spans_of(rows)
        for name in self.attacks:
            # People mistype too: were only machines' texts edited, a typo would be flagged.
            # What a model has reworded is no longer human, so those attacks leave humans alone.
            chosen = [
                row
                for row, text in enumerate(texts)
                if (name in EDITS or labels[row] != HUMAN)
                and not spans[row]  # An attack would move them.
                and random_for(name + text, seed).random() < self.share
            ]
            attack = self.attack(name, lambda: self._victim(rows, task))
            attacked = attack([texts[row] for row in chosen], self.strength, seed)
            for row, copy in zip(chosen, attacked, strict=True):
                if copy != texts[row]:
                    yield row, copy, labels[row]

    def follows_class_shares(self) -> bool:
        return self.detector.follows_class_shares()

    def report(self) -> dict[str, Any]:
        return self.detector.report() | {"augment": {"copies": self._copies}}

    def _victim(self, rows: Dataset, task: Task) -> tuple[QueryScores, str]:
        """The same detector, trained plainly."""
        plain, context = fitted_copy(self.detector, rows, task, "plain"), current()
        training_set = [texts_digest(column(rows, "text")), column(rows, "label"), context.seed]
        identity = digest(
            [plain.describe().deciding(), training_set, dict(context.trainer), current_code()]
        )
        return lambda texts: task.machine_scores(plain.probabilities(texts)), identity
