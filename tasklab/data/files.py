"""A dataset made of the user's own files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tasklab.context import current
from tasklab.data.boundaries import encode_boundaries
from tasklab.data.corpus import Corpus
from tasklab.data.labels import discover_task, label_key
from tasklab.data.reader import read_rows, require_labels
from tasklab.data.rows import Row, units_among
from tasklab.data.splitting import hold_out
from tasklab.data.task import BOUNDARY, Task
from tasklab.errors import require, require_choice, require_number


@dataclass
class Files:
    train: str | Path | None = None
    dev: str | Path | None = None
    test: str | Path | None = None
    columns: dict[str, str | None] = field(default_factory=dict)
    human: str | int | None = None
    binary: bool = False
    boundary: bool = False
    test_share: float = 0.0
    name: str = "files"

    def load(self) -> Corpus:
        require(self.train, "dataset=files needs a training file: add dataset.train=FILE.")
        require_choice("dataset.binary", self.binary, True, False)
        require_choice("dataset.boundary", self.boundary, True, False)
        require(
            not self.boundary or (self.human is None and not self.binary),
            "With dataset.boundary, labels are positions: dataset.human and binary do not apply.",
        )
        require_number("dataset.test_share", self.test_share, 0, below=1)
        require(
            not (self.test and self.test_share),
            "dataset.test and dataset.test_share are both set. Keep one.",
        )
        locations = {"train": self.train, "dev": self.dev, "test": self.test}
        # Only the training file must have every mapped column: a test file may lack its labels.
        splits = {
            split: read_rows(str(location), self.columns, strict=split == "train")
            for split, location in locations.items()
            if location
        }
        require_labels(splits["train"], str(self.train))
        task, label_map = self._encode(splits)
        notes = []
        if any(label != str(label_key(task.classes[n])) for label, n in label_map.items()):
            pairs = (f"{label} as {n} ({task.classes[n]})" for label, n in label_map.items())
            notes.append(f"Labels were read thus: {', '.join(pairs)}.")
        if self.test_share:
            splits["train"], splits["test"] = self._split_off_test(splits["train"], task)
            notes.append(f"The test split is {self.test_share:.0%} of the training file.")
        return Corpus.from_rows(
            str(self.name), task, splits, origin=str(self.train), notes=notes, label_map=label_map
        )

    def _encode(self, splits: dict[str, list[Row]]) -> tuple[Task, dict[str, int]]:
        others = [*splits.get("dev", ()), *splits.get("test", ())]
        if self.boundary:
            encode_boundaries([*splits["train"], *others])
            return BOUNDARY, {}
        labelled = [row for row in (*splits["train"], *others) if row.label is not None]
        written = [str(label_key(row.label)) for row in labelled]
        task = discover_task(splits["train"], others, self.human, binary=self.binary)
        return task, _label_map(written, labelled)

    def _split_off_test(self, rows: list[Row], task: Task) -> tuple[list[Row], list[Row]]:
        units = units_among(rows)
        labels = task.strata(np.array([row.label for row in rows]))
        seed = current().split_seed
        kept, held = hold_out(labels, units, self.test_share, seed, "dataset.test_share")
        return [rows[position] for position in kept], [rows[position] for position in held]


def _label_map(written: list[str], rows: list[Row]) -> dict[str, int]:
    """Empty if every label is just its class's number."""
    found = {label: row.label for label, row in zip(written, rows, strict=True)}
    is_plain = all(label == str(position) for label, position in found.items())
    return {} if is_plain else dict(sorted(found.items()))
