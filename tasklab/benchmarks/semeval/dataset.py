"""SemEval-2024 Task 8: its tracks, their files, and the final ranking (Wang et al., 2024).

Also the accuracies in tables 1 to 4 of Wei (2024). Accuracies are in percent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.benchmarks.base import Benchmark, FileDataset, fetch_from_drive
from tasklab.data.columns import Layout
from tasklab.data.labels import Labelled, read_labels, require_labels
from tasklab.data.reader import RowFile, Sampling
from tasklab.data.task import BINARY, BOUNDARY, Task
from tasklab.errors import UserError
from tasklab.evaluation.tasks import evaluation_of
from tasklab.util.files import json_lines
from tasklab.util.settings import choice, setting


@dataclass(frozen=True)
class Track:
    name: str
    task: Task
    subtask: str
    variant: str
    official_rows: tuple[int, int, int]
    """Train, dev and test. The files were revised after release, so checksums would not do."""
    submission_file: str
    is_english: bool = True

    def path(self, split: str) -> str:
        """Where `train`, `dev`, `test` or `gold` lies inside `dataset.dir`."""
        if split in ("train", "dev"):
            return f"Subtask{self.subtask}/subtask{self.subtask}_{split}{self.variant}.jsonl"
        return f"{split}/subtask{self.subtask}{self.variant}.jsonl"


GENERATORS = Task(("human", "chatGPT", "cohere", "davinci", "bloomz", "dolly"))

TRACKS = {
    track.name: track
    for track in (
        Track(
            "subtask_a",
            BINARY,
            "A",
            "_monolingual",
            (119_757, 5_000, 34_272),
            "subtask_a_monolingual.jsonl",
        ),
        Track(
            "subtask_a_multi",
            BINARY,
            "A",
            "_multilingual",
            (172_417, 4_000, 42_378),
            "subtask_a_multilingual.jsonl",
            is_english=False,
        ),
        Track("subtask_b", GENERATORS, "B", "", (71_027, 3_000, 18_000), "subtask_b.jsonl"),
        Track("subtask_c", BOUNDARY, "C", "", (3_649, 505, 11_123), "subtask_c.jsonl"),
    )
}

_ENGLISH_DOMAINS = ("arxiv", "biscope", "outfox", "peerread", "reddit", "wikihow", "wikipedia")
_NAMED = (
    "arabic",
    "bulgarian",
    "chinese",
    "english",
    "german",
    "indonesian",
    "italian",
    "russian",
    "urdu",
)
LANGUAGES = dict.fromkeys(_ENGLISH_DOMAINS, "english") | {name: name for name in _NAMED}
"""By `source`: the multilingual files name a language there, or for English a domain."""


# Subtask A in 5-fold CV and on test, then subtask B in 5-fold CV and on test.
PUBLISHED: dict[str, tuple[float, ...]] = {
    "GloVe 100d": (75.6, 59.6, 46.5, 31.3),
    "GloVe 200d": (78.2, 61.4, 47.9, 32.9),
    "GloVe 300d": (79.7, 62.1, 49.3, 34.6),
    "2-gram": (79.1, 60.3, 47.9, 31.5),
    "3-gram": (81.4, 61.4, 48.7, 33.3),
    "4-gram": (80.5, 61.7, 49.3, 33.2),
    "5-gram": (82.1, 61.4, 48.7, 33.9),
    "SBERT H=1": (84.1, 66.3, 52.6, 38.1),
    "SBERT H=2": (82.1, 65.6, 52.7, 37.5),
    "SBERT H=3": (82.7, 65.8, 51.5, 36.7),
    "SBERT H=4": (83.6, 65.8, 50.7, 37.1),
    "SBERT+GloVe": (85.4, 68.1, 53.2, 38.9),
    "SBERT+5-gram": (86.7, 67.3, 54.1, 38.3),
    "RoBERTa": (93.8, 73.6, 63.1, 48.6),
}
_COLUMNS: dict[str, slice] = {"subtask_a": slice(0, 2), "subtask_b": slice(2, 4)}


def published(track: str, method: str | None) -> tuple[float, ...] | None:
    """The CV and the test accuracy, if the paper has them."""
    if method is None or method not in PUBLISHED or track not in _COLUMNS:
        return None
    return PUBLISHED[method][_COLUMNS[track]]


def paper_method(settings: Mapping[str, Any]) -> str | None:
    """The paper's name for a run's method."""
    if settings["head"] == "transformer":
        return "RoBERTa" if settings["head.model"].split("/")[-1] == "roberta-base" else None
    departs = settings.get("glove.source") == "trained" or settings.get("glove.pooling") == "mean"
    if settings["head"] != "mlp" or departs:
        return None
    return {
        "glove": f"GloVe {settings.get('glove.dim')}d",
        "ngram": f"{settings.get('ngram.n')}-gram",
        "sbert": f"SBERT H={settings['head.hidden_layers']}",
        "glove+sbert": "SBERT+GloVe",
        "ngram+sbert": f"SBERT+{settings.get('ngram.n')}-gram",
    }.get("+".join(sorted(settings["features"].split("+"))))


BASELINES = {"subtask_a": 88.47, "subtask_a_multi": 80.89, "subtask_b": 74.61, "subtask_c": 21.54}

# Ranked entries only, best first.
_SCORES = {
    "subtask_a": """
        96.88 96.10 95.76 95.42 94.72 93.46 93.35 92.77 92.76 91.05 90.52 90.51 90.20 90.20 88.68
        88.24 87.81 87.61 87.15 86.95 86.43 86.25 85.95 85.84 85.49 85.30 85.26 85.14 84.73 84.39
        84.17 83.44 82.53 81.86 81.62 81.08 80.86 80.86 80.86 80.83 80.79 80.78 80.78 80.67 80.59
        80.07 79.83 79.83 79.78 79.37 78.89 78.69 78.11 77.51 77.51 76.66 76.56 76.53 76.44 75.54
        75.54 75.35 74.96 74.66 74.62 74.62 74.46 74.14 74.14 73.79 73.64 73.56 73.24 73.12 73.00
        72.98 72.71 71.50 70.82 70.76 70.76 70.39 69.99 69.96 69.75 69.02 68.83 68.53 68.53 68.14
        67.52 67.08 65.64 65.51 65.27 65.23 65.16 64.48 63.72 63.68 63.17 62.00 62.00 61.97 61.76
        61.61 60.86 60.66 60.24 60.18 59.04 58.67 57.27 56.87 55.27 54.57 52.52 50.57 48.70 48.48
        48.11 47.44 42.53 39.10
    """,
    "subtask_a_multi": """
        95.99 95.85 95.00 93.77 92.87 90.27 90.27 86.23 85.85 84.71 83.14 82.66 82.66 82.58 81.74
        81.21 81.00 80.83 80.65 80.65 80.17 79.43 79.39 78.66 78.35 78.34 77.82 77.59 77.03 76.83
        76.75 76.55 76.45 75.69 75.67 75.03 74.40 74.09 71.79 71.43 71.36 71.36 71.17 71.17 68.96
        68.96 68.96 62.70 60.21 51.22 51.08 51.04 50.55 50.53 50.06 48.79 47.27
    """,
    "subtask_b": """
        90.85 86.96 84.33 83.48 83.12 83.12 82.67 82.23 82.23 82.03 80.94 79.84 79.68 79.19 78.90
        78.74 76.96 76.26 75.35 75.06 73.87 73.36 69.13 68.98 67.77 67.77 67.77 67.77 67.77 67.77
        67.77 67.77 67.68 67.23 67.21 67.21 66.27 65.04 64.91 64.38 64.21 61.88 61.79 61.54 60.84
        60.15 59.42 58.35 56.68 55.97 54.23 53.35 53.31 52.82 50.79 50.32 48.59 47.01 39.31 38.27
        38.27 29.29 27.81 17.06 17.02 16.77 16.67 16.67 16.55 15.30
    """,
    "subtask_c": """
        15.68 15.94 17.70 18.08 18.51 18.54 19.25 19.42 19.93 19.93 21.19 21.55 21.80 22.36 24.68
        25.95 26.07 26.27 26.40 27.99 28.01 34.88 35.17 44.82 48.14 58.95 60.78 74.28 78.18 87.72
    """,
}


def rank(track: str, metrics: Mapping[str, float]) -> str:
    """Where a test score would have stood, had it been one more entry."""
    entries = [float(score) for score in _SCORES[track].split()]
    metric = evaluation_of(TRACKS[track].task).headline
    better = sum(
        metric.sign * (score - round(metric.scale * metrics[metric.name], 2)) > 0
        for score in entries
    )
    return f"{better + 1} of {len(entries) + 1}"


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
    sampled_from_bytes = FileDataset.sampled_from_bytes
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

    def read(self, samplings: Mapping[str, Sampling]) -> dict[str, list[RowFile]]:
        files = super().read(samplings)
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
