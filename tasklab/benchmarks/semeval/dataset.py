"""A track of SemEval-2024 Task 8, from a folder laid out as the organisers publish it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.benchmarks.base import Benchmark, fetch_from_drive
from tasklab.benchmarks.semeval.tracks import TRACKS
from tasklab.data.labels import Labelled, read_labels, require_labels
from tasklab.data.reader import Layout, Reader, RowFile
from tasklab.errors import UserError
from tasklab.util.files import json_lines
from tasklab.util.settings import choice, setting

DRIVE_FOLDERS = {
    "SubtaskA": "1CAbb3DjrOPBNm0ozVBfhvrEh9P9rAppc",
    "SubtaskB": "11YeloR2eTXcTzdwI04Z-M2QVvIeQAU6-",
    "SubtaskC": "16bRUuoeb_LxnCkcKM-ed6X6K5t_1C6mL",
    "test": "10DKtClzkwIIAatzHBWXZXuQNID-DNGSG",
    "gold": "13aFJK4UyY3Gxg_2ceEAWfJvzopB1vkPc",
}
_PLAIN_NAMES = {
    "train": ["train"],
    "dev": ["dev", "val", "valid", "validation"],
    "test": ["test"],
    "gold": ["gold", "gold/test", "test_gold"],
}


@dataclass
class SemEval(Benchmark):
    track: str = setting("subtask_a", "Set by the dataset's name.", choice(*TRACKS))

    name = "semeval"
    # No other layout applies: a track's ids are those of its submission.
    layout = Layout("", (), lambda fields, _: {"source": fields.get("domain")})

    def stems(self) -> Mapping[str, Sequence[str]]:
        track = TRACKS[self.track]
        subtask, stems = f"subtask{track.subtask}", {}
        # Beside files that name their track, a plain test.jsonl is some other dataset's.
        is_named = any([*self.folder().glob(f"{top}{subtask}_train*")] for top in ("", "*/"))
        for split, names in _PLAIN_NAMES.items():
            named = [f"{subtask}_{name}{track.variant}" for name in names]
            named += [f"{subtask}{track.variant}_{name}" for name in names]
            named += [f"/{subtask}{track.variant}"] if split == "test" else []
            places = () if is_named else ("", "/data", f"/{subtask}")
            plain = [f"{place}/{name}" for place in places for name in names]
            stems[split] = [f"/{track.path(split).removesuffix('.jsonl')}", *named, *plain]
        return stems

    def fetch(self, split: str, folder: Path) -> list[str]:
        target = folder / TRACKS[self.track].path(split)
        fetch_from_drive(DRIVE_FOLDERS[target.parent.name], target)
        return [str(target)]

    def read(self, reader: Reader) -> dict[str, list[RowFile]]:
        files = super().read(reader)
        for split in files.keys() - {"test"}:
            require_labels(files[split][0])
        if gold := files.pop("gold", None):
            _check_same_rows(files.get("test", gold)[0], gold[0])
            files["test"] = gold
        return files

    def read_labels(self, files: Sequence[RowFile]) -> list[Labelled]:
        return read_labels(files, TRACKS[self.track].task)

    def submission(
        self, rows: Sequence[Mapping[str, Any]], about: Mapping[str, Any]
    ) -> dict[str, str]:
        labels = ({"id": row["id"], "label": row["label"]} for row in rows)
        return {TRACKS[self.track].submission_file: json_lines(labels)}

    def _names(self) -> dict[str, Any]:
        official_rows = TRACKS[self.track].official_rows
        return {"name": self.track, "track": self.track, "official_rows": official_rows}

    def _wanted(self) -> dict[str, str]:
        wanted = super()._wanted()
        return wanted | ({"gold": "gold"} if wanted.get("test") == "test" else {})


def _check_same_rows(test: RowFile, gold: RowFile) -> None:
    """A submission answers the test file, so gold may stand in for it only if they agree."""
    texts = {str(row.id): row.text for row in gold.rows}
    differing = (row for row in test.rows if texts.get(str(row.id), "").split() != row.text.split())
    if (row := next(differing, None)) or len(test.rows) != len(texts):
        detail = f"id {row.id!r}" if row else f"{len(test.rows):,} rows against {len(texts):,}"
        raise UserError(
            f"{test.name} and {gold.name} hold different rows ({detail}). Fetch both again, or "
            "remove the one that is out of date."
        )
