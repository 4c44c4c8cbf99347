"""Task 1 of the COLING 2025 workshop on detecting AI-generated content (Wang et al., 2025)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.benchmarks.base import Benchmark
from tasklab.data.columns import Layout
from tasklab.data.reader import Reader
from tasklab.util.files import json_lines
from tasklab.util.settings import FLAG, setting

# The multilingual test file calls `lang` `language`.
_SLICES = ("sub_source", "lang", "language")
LAYOUT = Layout("COLING", ("sub_source", "lang", "text"), slices=_SLICES)
TEST_LAYOUT = Layout(
    "COLING", ("testset_id",), lambda fields, _: {"id": fields["testset_id"]}, slices=_SLICES
)


@dataclass
class Coling(Benchmark):
    multilingual: bool = setting(False, "Subtask B, in place of the English subtask A.", FLAG)

    name = "coling"
    layout = LAYOUT
    official = ("macro_f1",)

    def stems(self) -> Mapping[str, Sequence[str]]:
        track = "multilingual" if self.multilingual else "en"
        stems = {split: [f"{track}_{split}", split] for split in ("train", "dev", "test")}
        stems["test"][:0] = f"test_set_{track}_with_label", f"test_set_{track}"
        return stems

    def fetch(self, split: str, folder: Path) -> list[str]:
        # The makers' spelling. The test set is not on the hub.
        track = "multingual" if self.multilingual else "en"
        return [] if split == "test" else [f"hf:Jinyan1/COLING_2025_MGT_{track}:{split}"]

    def submission(
        self, rows: Sequence[Mapping[str, Any]], about: Mapping[str, Any]
    ) -> dict[str, str]:
        return {"coling.jsonl": json_lines({"id": r["id"], "label": r["label"]} for r in rows)}

    def reader(self) -> Reader:
        return Reader([TEST_LAYOUT, LAYOUT, Layout("COLING", (), slices=_SLICES)])
