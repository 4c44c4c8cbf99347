"""DetectRL (Wu et al., 2024), which fills `llm_type` on human rows too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tasklab.benchmarks.base import Benchmark, fetch_url
from tasklab.data.columns import Fields, Layout
from tasklab.data.names import HUMAN_NAMES, label_key
from tasklab.data.task import HUMAN
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import WeightedMetrics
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
        f"The training file's path without `_train.json`. The default is `{_FIRST}`.",
        TEXT,
    )

    name = "detectrl"
    layout = LAYOUT
    official = ("auroc", "f1")

    def stems(self) -> Mapping[str, Sequence[str]]:
        # Several settings have files of one name, so only a setting's folder tells them apart.
        pair = Path(self.files or _FIRST)
        names = [f"{pair.as_posix()}_"]
        if self.dir:
            names += [f"/{pair.name}_", *([] if self.files else ["*"])]
        return {split: [name + split for name in names] for split in ("train", "test")}

    def fetch(self, split: str, folder: Path) -> list[str]:
        pair = self.files or _FIRST
        return fetch_url(f"{_FOLDER}/{pair}_{split}.json", (folder / pair).parent)

    @staticmethod
    def scores(gold: GoldRows, scores: np.ndarray) -> WeightedMetrics:
        """F1 at the highest of the thresholds with the best Youden's J, as its makers have it."""
        is_machine = gold.labels != HUMAN
        levels, ranks = np.unique(-scores, return_inverse=True)

        def weighted(weights: np.ndarray | None) -> dict[str, float]:
            counts = np.bincount(ranks + len(levels) * is_machine, weights, 2 * len(levels))
            humans, machines = np.pad(counts.reshape(2, -1), ((0, 0), (1, 0))).cumsum(axis=1)
            if not (humans[-1] and machines[-1]):
                return {}
            best = np.argmax(machines * humans[-1] - humans * machines[-1])
            return {
                "f1": float(2 * machines[best] / (machines[best] + humans[best] + machines[-1]))
            }

        return weighted
