"""M4GT-Bench (Wang et al., 2024). It pools Task 8's splits, so its ids repeat or are null."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tasklab.benchmarks.base import Benchmark, fetch_from_drive
from tasklab.benchmarks.semeval.dataset import LANGUAGES
from tasklab.data.columns import Layout
from tasklab.data.formats.records import Record
from tasklab.util.settings import choice, setting


def _is_pooled(columns: Collection[str], records: Sequence[Record]) -> bool:
    ids = {str(fields.get("id")) for _, fields in records} - {"None", "", "nan"}
    sources = {str(fields.get("source")).casefold() for _, fields in records}
    return len(columns) == len(HEADERS) and len(ids) < len(records) and sources <= LANGUAGES.keys()


HEADERS = ("text", "label", "model", "source", "id")
LAYOUT = Layout("M4GT", HEADERS, confirms=_is_pooled, has_ids=False)
_DRIVE_FOLDER = "1hBgW6sgZfz1BK0lVdUu0bZ4HPKSpOMSY"


@dataclass
class M4gt(Benchmark):
    """It has no splits of its own: its paper holds out a domain or a generator."""

    subtask: str = setting("A", "Which of its files.", choice("A", "A_multilingual", "B"))

    name = "m4gt"
    layout = Layout("M4GT", ("text", "label"), has_ids=False)
    official = ("accuracy",)

    def stems(self) -> Mapping[str, Sequence[str]]:
        return {"train": [f"Subtask{self.subtask}"]}

    def fetch(self, split: str, folder: Path) -> list[str]:
        fetch_from_drive(_DRIVE_FOLDER, target := folder / f"Subtask{self.subtask}.jsonl")
        return [str(target)]
