"""A dataset made of the user's own files."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tasklab.benchmarks import LAYOUTS
from tasklab.benchmarks.base import FileDataset, paths_read
from tasklab.data.labels import Human, Labelled, read_labels
from tasklab.data.reader import Reader, RowFile
from tasklab.data.task import BOUNDARY
from tasklab.errors import require
from tasklab.util.settings import FLAG, number, setting


@dataclass
class Files(FileDataset):
    train: str | Path | list[str] | None = setting(
        None, "A file of rows, a folder of documents, or a list of those. Needed."
    )
    dev: str | Path | list[str] | None = setting(None, "Likewise. It may lack labels.")
    test: str | Path | list[str] | None = setting(None, "Likewise. It may lack labels.")
    columns: dict[str, str | None] = setting({}, "Your names for columns: `columns.text=essay`.")
    human: Human = setting(None, "The label of human rows, or a list of them, if not 0 or `human`.")
    binary: bool = setting(False, "Count every other label as `machine`.", FLAG)
    boundary: bool = setting(False, "The labels are positions of words, as in subtask C.", FLAG)
    test_share: float = setting(
        0.0, "Split this share off `train` as the test split.", number(0, 1)
    )
    name: str = setting("files", "In folders and tables.")

    def reader(self) -> Reader:
        return Reader(LAYOUTS, self.columns)

    def read(self, reader: Reader) -> dict[str, list[RowFile]]:
        require(self.train, "dataset=files needs a training file: add dataset.train=FILE.")
        require(
            not self.boundary or (self.human is None and not self.binary),
            "With dataset.boundary, labels are positions: dataset.human and binary do not apply.",
        )
        require(
            not (self.test and self.test_share),
            "dataset.test and dataset.test_share are both set. Keep one.",
        )
        locations = self._locations()
        files = iter(reader.read(*chain(*locations.values())))
        return {split: list(islice(files, len(own))) for split, own in locations.items()}

    def read_labels(self, files: Sequence[RowFile]) -> list[Labelled]:
        task = BOUNDARY if self.boundary else None
        return read_labels(files, task, self.human, binary=self.binary)

    def inputs(self) -> list[Path]:
        return paths_read(list(chain(*self._locations().values())), LAYOUTS)

    def details(self, splits: Sequence[str]) -> dict[str, Any]:
        return {"name": str(self.name), "origin": str(self._locations()["train"][0]), "notes": []}

    def _locations(self) -> dict[str, list[Any]]:
        given = {"train": self.train, "dev": self.dev, "test": self.test}
        return {
            split: list(dict.fromkeys(own)) if isinstance(own, list) else [own]
            for split, own in given.items()
            if own
        }
