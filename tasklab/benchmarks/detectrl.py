"""DetectRL (Wu et al., 2024), which fills `llm_type` on human rows too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tasklab.benchmarks.base import Benchmark, WeightedScores
from tasklab.benchmarks.fetching import fetch_url
from tasklab.data.layout import Fields, Layout
from tasklab.data.names import HUMAN_NAMES, label_key
from tasklab.data.task import HUMAN
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import f1_score
from tasklab.util.settings import TEXT, setting


def _columns(fields: Fields, where: str) -> Fields:
    is_human = label_key(fields.get("label")) in HUMAN_NAMES
    return {"model": "human" if is_human else fields.get("llm_type")}


LAYOUT = Layout("DetectRL", ("llm_type", "label"), _columns, slices=("data_type",))
_FOLDER = "https://raw.githubusercontent.com/NLP2CT/DetectRL/main/Benchmark/Benchmark_Data"
_FIRST = "Multi_Domain/multi_domains_arxiv"


@dataclass
class DetectRl(Benchmark):
    files: str | None = setting(
        None,
        f"A pair's path, without `_train.json`. Unset, `{_FIRST}` or the only pair there.",
        TEXT,
    )

    name = "detectrl"
    layout = LAYOUT
    official = ("auroc", "f1")

    def stems(self) -> Mapping[str, Sequence[str]]:
        names = [
            f"{Path(self.files or _FIRST).name}_",
            *(["*"] if self.dir and not self.files else []),
        ]
        return {split: [name + split for name in names] for split in ("train", "test")}

    def fetch(self, split: str, folder: Path) -> list[str]:
        return fetch_url(f"{_FOLDER}/{self.files or _FIRST}_{split}.json", folder)

    @staticmethod
    def scores(facts: GoldRows, scores: np.ndarray) -> WeightedScores:
        is_machine, is_flagged = facts.labels != HUMAN, scores > 0.5
        return lambda weights: {"f1": f1_score(is_machine, is_flagged, weights)}
