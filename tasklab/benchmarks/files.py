"""A dataset made of the user's own files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tasklab.benchmarks import LAYOUTS
from tasklab.benchmarks.base import TEST_SHARE, FileDataset, paths_read
from tasklab.data.labels import Human, Labelled, read_labels
from tasklab.data.reader import Reader, RowFile, Sampling, require_columns
from tasklab.data.task import BOUNDARY
from tasklab.errors import require
from tasklab.util.settings import FLAG, setting


@dataclass
class Files(FileDataset):
    train: str | Path | list[str] | None = setting(
        None, "A file of rows, a folder of documents, or a list of those."
    )
    dev: str | Path | list[str] | None = setting(None, "The dev split, which may lack labels.")
    test: str | Path | list[str] | None = setting(None, "The test split, which may lack labels.")
    columns: dict[str, str | None] = setting({}, "Your names for columns: `columns.text=essay`.")
    human: Human = setting(None, "The label of human rows, or a list of them, if not 0 or `human`.")
    binary: bool = setting(False, "Count every other label as `machine`.", FLAG)
    boundary: bool = setting(False, "The labels are positions of words, as in subtask C.", FLAG)
    test_share: float = TEST_SHARE()
    name: str = setting("files", "Its name in folders and tables.")

    def read(self, samplings: Mapping[str, Sampling]) -> dict[str, list[RowFile]]:
        require(self.train, "dataset=files needs a training file: add dataset.train=FILE.")
        require(
            not self.boundary or (self.human is None and not self.binary),
            "With dataset.boundary, labels are positions: dataset.human and binary do not apply.",
        )
        require(
            not (self.test and self.test_share),
            "dataset.test and dataset.test_share are both set. Keep one.",
        )
        reader = Reader(LAYOUTS, self.columns, ["spans"])
        files = {
            split: [reader.read_shards([os.fspath(one)], samplings.get(split)) for one in locations]
            for split, locations in self._locations().items()
        }
        require_columns(list(chain(*files.values())), reader.mapped)
        return files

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
