"""A track of SemEval-2024 Task 8, from a folder laid out as the organisers publish it."""

from dataclasses import dataclass
from pathlib import Path

from tasklab.benchmarks.fetching import fetch_from_drive
from tasklab.benchmarks.semeval.download import DRIVE_FOLDERS, download_track
from tasklab.benchmarks.semeval.layout import find_files
from tasklab.benchmarks.semeval.tracks import TRACKS
from tasklab.data.corpus import Corpus
from tasklab.data.labels import require_labels
from tasklab.data.layout import Layout
from tasklab.data.reader import Reader
from tasklab.data.rows import Row
from tasklab.errors import UserError, require
from tasklab.evaluation.tasks import evaluation_of
from tasklab.util.console import say
from tasklab.util.downloads import kept_folder
from tasklab.util.settings import choice, setting

# No other layout applies: a track's ids are those of its submission, so nothing may replace them.
_DOMAIN = Layout("", ("domain",), lambda fields, _: {"source": fields.get("domain")})


@dataclass
class SemEval:
    track: str = setting("subtask_a", "Set by the dataset's name.", choice(*TRACKS))
    dir: str | Path | None = setting(
        None, "The folder with the track's files. Unset, they are downloaded."
    )

    def download(self) -> None:
        """Unlike `load`, it needs every file."""
        if self.dir is None:
            _, problems = download_track(TRACKS[self.track])
            require(not problems, "\n".join(problems))
        self.load()

    def locations(self, split: str) -> list[str]:
        choice("train", "dev", "test").check(f"The split of {self.track}", split)
        track, root = TRACKS[self.track], kept_folder("semeval")
        target = root / track.path("gold" if split == "test" else split)
        fetch_from_drive(DRIVE_FOLDERS[target.parent.name], target)
        return [str(target)]

    def inputs(self) -> list[Path]:
        folder = kept_folder("semeval") if self.dir is None else Path(str(self.dir)).expanduser()
        paths = list(find_files(TRACKS[self.track], folder).values())
        # A file that is not here may yet be downloaded.
        return paths if self.dir or len(paths) == 4 else []

    def load(self) -> Corpus:
        track = TRACKS[self.track]
        folder, problems = (
            download_track(track) if self.dir is None else (Path(str(self.dir)).expanduser(), [])
        )
        for problem in problems:
            say(f"{problem}\nGoing on without it.")
        paths = find_files(track, folder)
        require(
            "train" in paths,
            f"{folder / track.path('train')} does not exist. Set dataset.dir to the folder that "
            f"holds Subtask{track.subtask}/, or files named like {Path(track.path('train')).name} "
            "or train.parquet.",
        )
        found = {split: Reader([_DOMAIN]).read(path)[0] for split, path in paths.items()}
        for split in found.keys() - {"test"}:
            require_labels(found[split])
        if gold := found.pop("gold", None):
            _check_same_rows(found.get("test", gold).rows, gold.rows, paths)
            found["test"] = gold
        for file in found.values():
            evaluation_of(track.task).read_labels(file)
        notes = [
            f"There is no {split} split: {folder / track.path(split)} does not exist."
            for split in ("dev", "test")
            if split not in found
        ]
        return Corpus.from_files(
            track.name,
            track.task,
            found,
            origin=str(folder),
            track=track.name,
            official_rows=track.official_rows,
            notes=notes,
        )


def _check_same_rows(test: list[Row], gold: list[Row], paths: dict[str, Path]) -> None:
    """A submission answers the test file, so gold may stand in for it only if they agree."""
    gold_texts = {str(row.id): row.text for row in gold}
    differing = (row for row in test if gold_texts.get(str(row.id), "").split() != row.text.split())
    if (row := next(differing, None)) or len(test) != len(gold):
        detail = f"id {row.id!r}" if row else f"{len(test):,} rows against {len(gold):,}"
        raise UserError(
            f"{paths['test']} and {paths['gold']} hold different "
            f"rows ({detail}). Fetch both again, or remove the one that is out of date."
        )
