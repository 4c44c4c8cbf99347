"""Facts about the tracks of SemEval-2024 Task 8 (Wang et al., 2024)."""

from dataclasses import dataclass

from tasklab.data.boundaries import BOUNDARY
from tasklab.data.task import BINARY, Task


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
