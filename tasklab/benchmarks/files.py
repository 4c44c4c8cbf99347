"""A dataset made of the user's own files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tasklab.benchmarks import LAYOUTS
from tasklab.context import current
from tasklab.data.boundaries import BOUNDARY, read_boundaries
from tasklab.data.corpus import Corpus
from tasklab.data.labels import read_classes, require_labels
from tasklab.data.reader import Reader
from tasklab.data.rows import Row, RowFile, units_among
from tasklab.data.splitting import hold_out
from tasklab.data.task import Task
from tasklab.errors import require
from tasklab.util.settings import FLAG, number, setting


@dataclass
class Files:
    train: str | Path | None = setting(None, "A file of rows, or a folder of documents. Needed.")
    dev: str | Path | None = setting(None, "Likewise. It may lack labels.")
    test: str | Path | None = setting(None, "Likewise. It may lack labels.")
    columns: dict[str, str | None] = setting({}, "Your names for columns: `columns.text=essay`.")
    human: str | int | None = setting(None, "The label of human rows, if not 0 or `human`.")
    binary: bool = setting(False, "Count every other label as `machine`.", FLAG)
    boundary: bool = setting(False, "The labels are positions of words, as in subtask C.", FLAG)
    test_share: float = setting(
        0.0, "Split this share off `train` as the test split.", number(0, 1)
    )
    name: str = setting("files", "In folders and tables.")

    def load(self) -> Corpus:
        require(self.train, "dataset=files needs a training file: add dataset.train=FILE.")
        require(
            not self.boundary or (self.human is None and not self.binary),
            "With dataset.boundary, labels are positions: dataset.human and binary do not apply.",
        )
        require(
            not (self.test and self.test_share),
            "dataset.test and dataset.test_share are both set. Keep one.",
        )
        locations = {"train": self.train, "dev": self.dev, "test": self.test}
        given = {split: location for split, location in locations.items() if location}
        files = dict(zip(given, Reader(LAYOUTS, self.columns).read(*given.values()), strict=True))
        task = self._read_labels(list(files.values()))
        notes = []
        if self.test_share:
            kept, held = self._split_off_test(files["train"].rows, task)
            files["train"], files["test"] = (replace(files["train"], rows=r) for r in (kept, held))
            notes.append(f"The test split is {self.test_share:.0%} of the training file.")
        return Corpus.from_files(str(self.name), task, files, origin=str(self.train), notes=notes)

    def _read_labels(self, files: list[RowFile]) -> Task:
        if not self.boundary:
            return read_classes(files, self.human, binary=self.binary)
        require_labels(files[0])
        for file in files:
            read_boundaries(file)
        return BOUNDARY

    def _split_off_test(self, rows: list[Row], task: Task) -> tuple[list[Row], list[Row]]:
        units = units_among(rows)
        labels = task.strata(np.array([row.label for row in rows]))
        seed = current().split_seed
        kept, held = hold_out(labels, units, self.test_share, seed, "dataset.test_share")
        return [rows[position] for position in kept], [rows[position] for position in held]
