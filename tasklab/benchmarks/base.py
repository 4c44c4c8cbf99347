"""What all datasets of files share: finding, downloading, reading and sampling the files."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from filelock import FileLock

from tasklab.context import current
from tasklab.data.columns import Layout
from tasklab.data.corpus import Corpus, hold_out, sample
from tasklab.data.formats.documents import MAX_FILE_BYTES
from tasklab.data.formats.parsers import is_on_disk, is_row_file, read_records
from tasklab.data.labels import Labelled, read_labels, require_labels
from tasklab.data.reader import Reader, RowFile, Sampling, require_existing
from tasklab.data.rows import Row, to_dataset, units_among
from tasklab.errors import UserError, first_line, require
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import WeightedMetrics
from tasklab.util.console import progress, say
from tasklab.util.files import data_dir
from tasklab.util.settings import choice, number, setting

# gdown waits for ever by default, and would send the cookies of the user's other downloads.
_CONNECTION: dict[str, Any] = {"timeout": (5, 15), "use_cookies": False, "quiet": True}
_RETRIES = 5


def fetch_from_drive(folder_id: str, target: Path) -> None:
    """The JSON Lines file of the same name in a public folder, unless `target` exists."""

    def find() -> dict[str, str]:
        import gdown

        listing: list[Any] = gdown.download_folder(id=folder_id, skip_download=True, **_CONNECTION)
        if not (ids := [file.id for file in listing if Path(file.path).name == target.name]):
            raise OSError("the folder no longer lists it")
        return {"id": ids[0]}

    _fetch(find, f"https://drive.google.com/drive/folders/{folder_id}", target)


def fetch_url(url: str, folder: Path) -> list[str]:
    _fetch(lambda: {"url": url}, url, target := folder / url.rpartition("/")[2])
    return [str(target)]


def hub_url(dataset: str, file: str) -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(dataset, file, repo_type="dataset")


def _fetch(find: Callable[[], dict[str, str]], address: str, target: Path) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            if not target.exists():
                _download(find, address, target)


def _download(find: Callable[[], dict[str, str]], address: str, target: Path) -> None:
    import gdown
    from gdown.exceptions import DownloadError

    say(f"Downloading {target.parent.name}/{target.name}")
    # gdown keeps what it has so far beside this name, for the next time.
    unchecked = target.with_name(f".{target.name}.new")
    try:
        with progress(desc=target.name, unit="B", unit_scale=True) as bar:

            def advance(done: int, total: int | None) -> None:
                bar.total = total
                bar.update(done - bar.n)

            options: dict[str, Any] = _CONNECTION | find() | {"resume": True, "retries": _RETRIES}
            gdown.download(output=str(unchecked), progress=advance, **options)
        if not _is_whole(unchecked, target.suffix):
            unchecked.unlink()
            raise DownloadError("what came is cut off, or is not a file of rows")
        unchecked.replace(target)
    except (DownloadError, OSError) as error:
        raise UserError(
            f"Cannot download {target.name}: {_reason(error)}.\n"
            f"Get it from {address} and save it as {target}, or set dataset.dir to a folder that "
            "has the files."
        ) from error


def _is_whole(path: Path, suffix: str) -> bool:
    with path.open("rb") as file:
        if suffix != ".jsonl":
            return file.read(1) not in (b"", b"<")  # Not an error page.
        try:
            return sum(isinstance(json.loads(line), dict) for line in file if line.strip()) > 0
        except (ValueError, TypeError):
            return False


def _reason(error: Exception) -> str:
    import requests

    cause = error.__cause__ if "retries" in str(error) and error.__cause__ else error
    if isinstance(cause, requests.ConnectionError | requests.Timeout):
        return "the server did not answer"
    if isinstance(cause, requests.exceptions.ChunkedEncodingError) or "incomplete" in str(error):
        return "the transfer was cut off"
    if "many accesses" in str(error) or "Too many users" in str(error):
        return "Google Drive refused it, because its quota is spent or the link is withdrawn"
    return first_line(error)


TEST_SHARE = partial(setting, 0.0, "Split this share off `train` as the test split.", number(0, 1))
_SHARD = re.compile(r"-\d+-of-\d+.*")
# Of a file that is too large to hold, `test_share` divides this many rows, whatever the limits.
_DIVIDED_ROWS = 200_000


class FileDataset(ABC):
    """Task 8, another benchmark or a user's files."""

    test_share: float
    sampled_from_bytes: ClassVar[int] = MAX_FILE_BYTES
    """Under a limit, a file this large is sampled by whole groups, and a smaller one by class."""

    @abstractmethod
    def read(self, samplings: Mapping[str, Sampling]) -> dict[str, list[RowFile]]:
        """The files of each split that there is, with `train` first."""

    @abstractmethod
    def inputs(self) -> list[Path]:
        """Every file that `load` may open. Empty unless all are on disk."""

    @abstractmethod
    def details(self, splits: Sequence[str]) -> dict[str, Any]:
        """The fields of a `Corpus` that has these splits, other than those about its rows."""

    def require_files(self) -> None:
        """Refuse a wrong path at once, before the libraries of a detector are imported."""
        for path in self.inputs():
            require_existing(path)

    def read_labels(self, files: Sequence[RowFile]) -> list[Labelled]:
        return read_labels(files)

    def load(self) -> Corpus:
        return self.load_sample({}, current().split_seed)

    def load_sample(self, limits: Mapping[str, int], seed: int) -> Corpus:
        """`limits` has the most rows of each split that is to be a sample."""
        samplings = {
            split: Sampling(n, seed, self.sampled_from_bytes) for split, n in limits.items()
        }
        if self.test_share and "train" in limits:
            samplings["train"] = Sampling(_DIVIDED_ROWS, seed, MAX_FILE_BYTES)
        files = self.read(samplings)
        for file in files["train"]:
            require_labels(file)
        read = {one.file: one for one in self.read_labels(list(chain(*files.values())))}
        labelled = {split: [read[file] for file in own] for split, own in files.items()}
        task, details = labelled["train"][0].task, self.details(list(files))
        rows = {split: _joined(own) for split, own in labelled.items()}

        def strata(split: str) -> np.ndarray:
            return task.strata(np.array([row.label or 0 for row in rows[split]]))

        # Before any limit, so that runs on more and fewer training rows share one test split.
        if share := self.test_share:
            train, labelled["test"] = rows["train"], labelled["train"]
            parts = hold_out(strata("train"), units_among(train), share, seed, "dataset.test_share")
            rows["train"], rows["test"] = ([train[row] for row in part] for part in parts)
            details["notes"].append(f"The test split is {share:.0%} of the training file.")
        limited = {split for split in rows if any(one.file.is_sample for one in labelled[split])}
        for split in (split for split in rows if limits.get(split, np.inf) < len(rows[split])):
            rows[split] = [rows[split][row] for row in sample(strata(split), limits[split], seed)]
            limited.add(split)
        return Corpus(
            task=task,
            splits={split: to_dataset(own) for split, own in rows.items()},
            limited=tuple(split for split in rows if split in limited),
            label_maps={split: own[0].label_map for split, own in labelled.items()},
            readings={
                split: "; ".join(dict.fromkeys(one.reading for one in own))
                for split, own in labelled.items()
            },
            files={split: Path(own[0].file.name).name for split, own in labelled.items()},
            **details,
        )


@dataclass
class Benchmark(FileDataset):
    """A dataset whose files are found by their names, or else downloaded from its makers."""

    dir: str | Path | None = setting(
        None, "The folder with its files. If unset, they are downloaded."
    )
    test: str = setting("test", "Which of its splits to test on.")
    test_share: float = TEST_SHARE()

    sampled_from_bytes = 0
    name: ClassVar[str]
    layout: ClassVar[Layout]
    official: ClassVar[tuple[str, ...]] = ()
    """The metrics that its makers rank by."""
    submitted: ClassVar[str] = "label"
    """What its leaderboard takes for each row: a `label`, a `probability` or any `score`."""

    @abstractmethod
    def stems(self) -> Mapping[str, Sequence[str]]:
        """For each split, patterns for the end of its file's path without suffix, best first."""

    def fetch(self, split: str, folder: Path) -> list[str]:
        """Download a split from the makers. Empty if they do not offer it."""
        return []

    @staticmethod
    def scores(gold: GoldRows, scores: np.ndarray) -> WeightedMetrics:
        """The official metrics that are not among the usual ones."""
        return lambda _: {}

    def submission(
        self, rows: Sequence[Mapping[str, Any]], about: Mapping[str, Any]
    ) -> dict[str, str]:
        """The files that its leaderboard takes, by name. Empty if it has none."""
        return {}

    def check_submitted(self, file: str) -> None:
        """Refuse a test file whose predictions the leaderboard would not score."""

    def reader(self) -> Reader:
        return Reader([self.layout])

    def folder(self) -> Path:
        return Path(str(self.dir)).expanduser() if self.dir else data_dir() / self._download_name()

    def locations(self, split: str) -> list[str]:
        """Of one of its own splits: a file, or the shards of one."""
        choice(*self.stems()).check(f"A split of {self.name}", split)
        return self._find(split) or ([] if self.dir else self.fetch(split, self.folder()))

    def download(self) -> None:
        """Unlike `load`, it needs every file."""
        for location in chain(*map(self.locations, self._wanted().values())):
            next(read_records(location, self.reader().headers), None)

    def inputs(self) -> list[Path]:
        present = [self._find(split) for split in self._wanted().values() if split in self.stems()]
        # A split that is not here may yet be downloaded.
        return paths_read(list(chain(*present)), [self.layout]) if self.dir or all(present) else []

    def require_files(self) -> None:
        train = self._wanted()["train"]
        require(not self.dir or self.locations(train), self.absence(train))

    def read(self, samplings: Mapping[str, Sampling]) -> dict[str, list[RowFile]]:
        files: dict[str, list[RowFile]] = {}
        for split, theirs in self._wanted().items():
            try:
                locations = self.locations(theirs)
            except UserError as problem:
                if split == "train" or self.dir or theirs not in self.stems():
                    raise
                say(f"{problem}\nGoing on without it.")
                locations = []
            require(locations or theirs == split != "train", self.absence(theirs))
            if locations:
                files[split] = [self.reader().read_shards(locations, samplings.get(split))]
        return files

    def details(self, splits: Sequence[str]) -> dict[str, Any]:
        notes = [
            f"There is no {split} split: {self.folder()} has no file for it."
            for split in ("dev", "test")
            if split in self._wanted() and split not in splits
        ]
        return {"origin": str(self.folder()), "notes": notes} | self._names()

    def absence(self, split: str) -> str:
        return (
            f"{self.folder()} has no file for the {split} split, such as "
            f"{self.stems()[split][0].lstrip('/')}.jsonl or .csv. Put it there, or set dataset.dir."
        )

    def _names(self) -> dict[str, Any]:
        return {"name": self.name, "benchmark": self.name}

    def _download_name(self) -> str:
        """Of its folder among the downloads. Files that have one name need two folders."""
        return self.name

    def _wanted(self) -> dict[str, str]:
        """Their name for each of our splits."""
        wanted = {split: split for split in ("train", "dev") if split in self.stems()}
        has_test = self.test in self.stems() or self.test != "test"
        return wanted | ({"test": self.test} if has_test and not self.test_share else {})

    def _find(self, split: str) -> list[str]:
        folder = self.folder()
        if folder.is_file():
            return [str(folder)] if split == "train" else []
        paths = (path for depth in range(4) for path in folder.glob("[!.]*/" * depth + "[!.]*"))
        stems = {
            path: Path("/", path.parent.relative_to(folder), path.name.partition(".")[0]).as_posix()
            for path in sorted(paths)
            if is_row_file(path.name)
        }
        for pattern in self.stems()[split]:
            # One that starts with a slash is matched from the folder's top.
            whole = pattern.casefold() if pattern[0] == "/" else f"*/{pattern}".casefold()
            files = [p for p in stems if fnmatch(_SHARD.sub("", stems[p]).casefold(), whole)]
            are_shards = len({p.parent for p in files}) == 1 and all(
                _SHARD.search(p.name) for p in files
            )
            require(
                len(files) < 2 or are_shards,
                f"{folder} holds several {split} files: "
                f"{', '.join(str(path.relative_to(folder)) for path in files)}. Keep one there.",
            )
            if files:
                return list(map(str, files))
        return []


def paths_read(locations: Sequence[str | Path], layouts: Sequence[Layout]) -> list[Path]:
    """With the files of labels beside them. Empty unless all are on disk."""
    if not all(is_on_disk(location) for location in locations if isinstance(location, str)):
        return []
    paths = [Path(location).expanduser() for location in locations]
    files = filter(Path.is_file, paths)
    beside = (other for path in files for layout in layouts for other in layout.label_files(path))
    return [*paths, *filter(Path.is_file, beside)]


def _joined(files: Sequence[Labelled]) -> list[Row]:
    """Where two files use one id, every id gets its file's name in front."""
    rows = [row for one in files for row in one.rows]
    unlabelled = [one.file for one in files if not one.positions]
    for file in unlabelled if len(unlabelled) < len(files) else ():
        require_labels(file)
    if len(files) == 1 or len({str(row.id) for row in rows}) == len(rows):
        return rows
    return [replace(row, id=f"{one.file.name}:{row.id}") for one in files for row in one.rows]
