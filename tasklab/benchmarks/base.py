"""What the benchmarks beside Task 8 share: finding their files, and reading them as a corpus."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tasklab.context import current
from tasklab.data.corpus import Corpus
from tasklab.data.formats import is_row_file, read_records
from tasklab.data.labels import read_classes
from tasklab.data.large import read_sample
from tasklab.data.layout import Layout
from tasklab.data.reader import Reader
from tasklab.data.rows import RowFile, units_among
from tasklab.data.splitting import hold_out
from tasklab.data.task import Task
from tasklab.errors import UserError, require
from tasklab.evaluation.gold import GoldRows
from tasklab.util.console import say
from tasklab.util.downloads import data_dir
from tasklab.util.settings import choice, number, setting

WeightedScores = Callable[[np.ndarray | None], dict[str, float]]
"""Metrics, given how many times each row counts."""

_SHARD = re.compile(r"-\d+-of-\d+.*")


@dataclass
class Benchmark:
    dir: str | Path | None = setting(None, "A folder with its files. Unset, they are downloaded.")
    test: str = setting("test", "Which of its splits is the test split.")
    test_share: float = setting(0.0, "Or split this share off the training rows.", number(0, 1))

    name: ClassVar[str]
    layout: ClassVar[Layout]
    official: ClassVar[tuple[str, ...]] = ()
    """The metrics that its makers rank by."""

    def stems(self) -> Mapping[str, Sequence[str]]:
        """For each split, patterns for its file's name without the suffix, the best first."""
        raise NotImplementedError

    def fetch(self, split: str, folder: Path) -> list[str]:
        """Download a split from the makers. Empty if they do not offer it."""
        return []

    @staticmethod
    def scores(facts: GoldRows, scores: np.ndarray) -> WeightedScores:
        """The official metrics that are not among the usual ones."""
        return lambda _: {}

    @staticmethod
    def submission(rows: Sequence[Mapping[str, Any]], about: Mapping[str, Any]) -> dict[str, str]:
        """The files that its leaderboard takes, by name. Empty if it has none."""
        return {}

    def locations(self, split: str) -> list[str]:
        choice(*self.stems()).check(f"A split of {self.name}", split)
        return self._found(split) or ([] if self.dir else self.fetch(split, self._folder()))

    def download(self) -> None:
        for location in chain(*map(self.locations, self._wanted().values())):
            next(read_records(location, self._reader().headers), None)

    def inputs(self) -> list[Path]:
        found = [self._found(split) for split in self._wanted().values() if split in self.stems()]
        # A split that is not here may yet be downloaded.
        return self._reader().inputs(list(chain(*found))) if self.dir or all(found) else []

    def load(self) -> Corpus:
        return self.load_sample({}, 0)

    def load_sample(self, limits: Mapping[str, int], seed: int) -> Corpus:
        files, limited, notes = {}, [], []
        for split, theirs in self._wanted().items():
            try:
                locations = self.locations(theirs)
            except UserError as problem:
                if split == "train" or self.dir or theirs not in self.stems():
                    raise
                say(f"{problem}\nGoing on without it.")
                locations = []
            if not locations:
                require(split != "train" and theirs == split, self.absence(theirs))
                notes.append(f"There is no {split} split: {self._folder()} has no file for it.")
            elif split in limits:
                files[split], is_cut = read_sample(self._reader(), locations, limits[split], seed)
                limited += [split] if is_cut else []
            else:
                files[split] = self._whole(locations)
        task = read_classes(list(files.values()))
        notes += split_off_test(files, task, self.test_share)
        details = {"origin": str(self._folder()), "notes": notes, "limited": tuple(limited)}
        return Corpus.from_files(self.name, task, files, benchmark=self.name, **details)

    def absence(self, split: str) -> str:
        return (
            f"{self._folder()} has no file for {self.name}'s {split} split, such as "
            f"{self.stems()[split][0]}.jsonl or .csv. Put it there, or set dataset.dir."
        )

    def _wanted(self) -> dict[str, str]:
        """Their name for each of our splits."""
        wanted = {split: split for split in ("train", "dev") if split in self.stems()}
        has_test = self.test in self.stems() or self.test != "test"
        return wanted | ({"test": self.test} if has_test and not self.test_share else {})

    def _folder(self) -> Path:
        return (
            Path(str(self.dir)).expanduser()
            if self.dir
            else data_dir() / (self.name + self._variant())
        )

    def _variant(self) -> str:
        """Keeps apart downloads whose files have the same names."""
        return ""

    def _reader(self) -> Reader:
        return Reader([self.layout])

    def _whole(self, locations: list[str]) -> RowFile:
        if len(locations) == 1:
            return self._reader().read(*locations)[0]
        records = (read_records(shard, self._reader().headers) for shard in locations)
        return self._reader().from_records(chain(*records), locations[0])

    def _found(self, split: str) -> list[str]:
        folder = self._folder()
        if folder.is_file():
            return [str(folder)] if split == "train" else []
        paths = [
            path for depth in range(4) for path in sorted(folder.glob("[!.]*/" * depth + "[!.]*"))
        ]
        stems = {p: p.name.casefold().partition(".")[0] for p in paths if is_row_file(p.name)}
        for pattern in self.stems()[split]:
            found = [
                p for p, stem in stems.items() if fnmatch(_SHARD.sub("", stem), pattern.casefold())
            ]
            require(
                len(found) < 2
                or (
                    len({p.parent for p in found}) == 1
                    and all(_SHARD.search(p.name) for p in found)
                ),
                f"{folder} holds several {split} files: "
                f"{', '.join(str(path.relative_to(folder)) for path in found)}. Keep one there.",
            )
            if found:
                return list(map(str, found))
        return []


def split_off_test(files: dict[str, RowFile], task: Task, share: float) -> list[str]:
    """Returns a note, if there is a `share` to split off."""
    if not share:
        return []
    train = files["train"]
    labels = task.strata(np.array([row.label for row in train.rows]))
    seed = current().split_seed
    parts = hold_out(labels, units_among(train.rows), share, seed, "dataset.test_share")
    files["train"], files["test"] = (
        replace(train, rows=[train.rows[p] for p in part]) for part in parts
    )
    return [f"The test split is {share:.0%} of the training file."]
