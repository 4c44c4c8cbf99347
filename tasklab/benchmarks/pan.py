"""The Voight-Kampff task of PAN 2025 (Bevendorff et al., 2025)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.benchmarks.base import Benchmark
from tasklab.data.columns import Layout
from tasklab.data.task import HUMAN
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import Ranking, WeightedMetrics
from tasklab.util.files import json_lines

NO_ANSWER = 0.5


def _truth_files(path: Path) -> list[Path]:
    stem = path.name.partition(".")[0]
    names = [
        f"{stem}-truth",
        f"{stem}_truth",
        *([stem.replace("dataset", "truth")] if "dataset" in stem else []),
    ]
    return [path.with_name(f"{name}.jsonl") for name in names]


LAYOUT = Layout(
    "PAN",
    ("id", "text", "model", "label", "genre"),
    lambda fields, _: {"source": fields.get("genre")},
    label_files=_truth_files,
)


@dataclass
class Pan(Benchmark):
    name = "pan"
    layout = LAYOUT
    official = ("pan_mean",)
    submitted = "probability"

    def stems(self) -> Mapping[str, Sequence[str]]:
        return {"train": ["train"], "dev": ["val", "dev"], "test": ["test", "*dataset"]}

    def absence(self, split: str) -> str:
        return f"{super().absence(split)} Ask its makers at https://zenodo.org/records/14962653."

    @staticmethod
    def scores(gold: GoldRows, scores: np.ndarray) -> WeightedMetrics:
        """The mean of AUROC, 1 - Brier, C@1, F1 and F0.5u."""
        is_machine, ranking = gold.labels != HUMAN, Ranking(gold.labels != HUMAN, scores)
        flagged, passed, unanswered = scores > NO_ANSWER, scores < NO_ANSWER, scores == NO_ANSWER
        are_shares = scores.min() >= 0 and scores.max() <= 1

        def weighted(weights: np.ndarray | None) -> dict[str, float]:
            def share(rows: np.ndarray) -> float:
                return float(np.average(rows, weights=weights))

            if share(is_machine) in (0, 1) or not are_shares:
                return {}
            true, false = share(flagged & is_machine), share(flagged & ~is_machine)
            missed = share(passed & is_machine | unanswered)
            parts = {
                "c_at_1": (true + share(passed & ~is_machine)) * (1 + share(unanswered)),
                "f1": 2 * true / (share(flagged) + share(is_machine)),
                "f05u": 1.25 * true / (1.25 * true + 0.25 * missed + false),
            }
            others = ranking.auroc(weights) + 1 - share((scores - is_machine) ** 2)
            return {"pan_mean": (others + sum(parts.values())) / 5} | parts

        return weighted

    def submission(
        self, rows: Sequence[Mapping[str, Any]], about: Mapping[str, Any]
    ) -> dict[str, str]:
        return {"pan.jsonl": json_lines({"id": row["id"], "label": row["score"]} for row in rows)}
