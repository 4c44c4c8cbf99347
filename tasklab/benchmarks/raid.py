"""RAID (Dugan et al., 2024)."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.benchmarks.base import Benchmark, WeightedScores
from tasklab.benchmarks.fetching import fetch_url
from tasklab.data.layout import Fields, Layout
from tasklab.data.task import HUMAN
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import Ranking
from tasklab.evaluation.thresholds import humans_needed
from tasklab.util.settings import FLAG, choice, setting


def _columns(fields: Fields, where: str) -> Fields:
    # All texts on one title share `source_id`, and a text's attacked copies `adv_source_id`.
    group = fields.get("source_id") or fields.get("adv_source_id")
    return {"text": fields.get("generation"), "source": fields.get("domain"), "group": group}


def _is_raid(found: Collection[str], _: object) -> bool:
    return "adv_source_id" in found or set(found) == {"id", "generation"}  # The test file.


LAYOUT = Layout(
    "RAID", ("generation",), _columns, _is_raid, slices=("attack", "decoding", "repetition_penalty")
)
METADATA = (
    "date_released",
    "detector_name",
    "website",
    "paper_link",
    "huggingface_link",
    "github_link",
    "contact_info",
)
_FPR = 0.05


@dataclass
class Raid(Benchmark):
    attacks: bool | None = setting(
        None,
        "The files with attacked copies, 15 times as large. Unset, only if no others are there.",
        FLAG,
    )

    name = "raid"
    layout = LAYOUT
    official = ("raid_recall",)

    def stems(self) -> Mapping[str, Sequence[str]]:
        endings = {None: ["_none", ""], False: ["_none"], True: [""]}[self.attacks]
        return {split: [split + end for end in endings] for split in ("train", "test", "extra")}

    def fetch(self, split: str, folder: Path) -> list[str]:
        return fetch_url(f"https://dataset.raid-bench.xyz/{self.stems()[split][0]}.csv", folder)

    @staticmethod
    def scores(facts: GoldRows, scores: np.ndarray) -> WeightedScores:
        """Recall at 5% FPR, with each domain's threshold set on its unattacked human rows."""
        is_machine = facts.labels != HUMAN
        counted, domains = is_machine | ~facts.is_attacked(), np.array(facts.columns["source"], str)
        parts = [
            np.flatnonzero(counted & (domains == name)) for name in np.unique(domains[is_machine])
        ]
        if not parts or any((~is_machine[rows]).sum() < humans_needed(_FPR) for rows in parts):
            return lambda _: {}
        rankings = [Ranking(is_machine[rows], scores[rows]) for rows in parts]

        def weighted(weights: np.ndarray | None) -> dict[str, float]:
            times = np.ones(len(scores)) if weights is None else weights
            machines = [times[rows] @ is_machine[rows] for rows in parts]
            if any(
                count in (0, times[rows].sum()) for count, rows in zip(machines, parts, strict=True)
            ):
                return {}
            recalls = [
                r.recall_at(_FPR, times[rows]) for r, rows in zip(rankings, parts, strict=True)
            ]
            return {"raid_recall": float(np.average(recalls, weights=machines))}

        return weighted

    @staticmethod
    def submission(rows: Sequence[Mapping[str, Any]], about: Mapping[str, Any]) -> dict[str, str]:
        for key in about:
            choice(*METADATA).check("Each key of --about", key)
        metadata = dict.fromkeys(METADATA) | {"contact_info": ""} | dict(about)
        scores = [{"id": row["id"], "score": row["score"]} for row in rows]
        return {
            "predictions.json": json.dumps(scores),
            "metadata.json": json.dumps(metadata, indent=2),
        }
