"""A dataset made of the user's own files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tasklab.benchmarks import LAYOUTS
from tasklab.benchmarks.base import split_off_test
from tasklab.data.boundaries import BOUNDARY, read_boundaries
from tasklab.data.corpus import Corpus
from tasklab.data.labels import read_classes, require_labels
from tasklab.data.large import read_sample
from tasklab.data.reader import Reader, is_too_large
from tasklab.data.rows import RowFile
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

    def inputs(self) -> list[Path]:
        given = [location for location in (self.train, self.dev, self.test) if location]
        return Reader(LAYOUTS).inputs(given)

    def load(self) -> Corpus:
        return self.load_sample({}, 0)

    def load_sample(self, limits: Mapping[str, int], seed: int) -> Corpus:
        """Only a file that is too large to hold is sampled here, by its groups."""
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
        reader = Reader(LAYOUTS, self.columns)
        large = [s for s in given.keys() & limits.keys() if is_too_large(given[s])]
        files = {s: read_sample(reader, [str(given[s])], limits[s], seed)[0] for s in large}
        small = [split for split in given if split not in large]
        files |= zip(small, reader.read(*(given[split] for split in small)), strict=True)
        files = {split: files[split] for split in given}
        task = self._read_labels(list(files.values()))
        notes = split_off_test(files, task, self.test_share)
        details = {"origin": str(self.train), "notes": notes, "limited": tuple(large)}
        return Corpus.from_files(str(self.name), task, files, **details)

    def _read_labels(self, files: list[RowFile]) -> Task:
        if not self.boundary:
            return read_classes(files, self.human, binary=self.binary)
        require_labels(files[0])
        for file in files:
            read_boundaries(file)
        return BOUNDARY
