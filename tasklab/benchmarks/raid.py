"""RAID (Dugan et al., 2024)."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.benchmarks.base import Benchmark, fetch_url
from tasklab.data.columns import Fields, Layout
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import Ranking, WeightedMetrics, count_units, humans_needed
from tasklab.util.settings import FLAG, choice, setting


def _columns(fields: Fields, where: str) -> Fields:
    # All texts on one title share `source_id`, and a text's attacked copies `adv_source_id`.
    group = fields.get("source_id") or fields.get("adv_source_id")
    return {"text": fields.get("generation"), "source": fields.get("domain"), "group": group}


def _is_raid(columns: Collection[str], _: object) -> bool:
    return "adv_source_id" in columns or set(columns) == {"id", "generation"}  # The test file.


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
_TARGET = {"raid_recall": _FPR}


@dataclass
class Raid(Benchmark):
    attacks: bool | None = setting(
        None,
        "Whether to read the files with attacked copies. If unset, only the test file has them.",
        FLAG,
    )

    name = "raid"
    layout = LAYOUT
    official = ("raid_recall",)
    submitted = "score"

    def stems(self) -> Mapping[str, Sequence[str]]:
        endings = {None: ["_none", ""], False: ["_none"], True: [""]}[self.attacks]
        stems = {split: [split + end for end in endings] for split in ("train", "test", "extra")}
        if (
            self.attacks is None
        ):  # The leaderboard needs test.csv, however the detector was trained.
            stems["test"] = ["test", *(["test_none"] if self.dir else [])]
        return stems

    def fetch(self, split: str, folder: Path) -> list[str]:
        return fetch_url(f"https://dataset.raid-bench.xyz/{self.stems()[split][0]}.csv", folder)

    @staticmethod
    def scores(gold: GoldRows, scores: np.ndarray) -> WeightedMetrics:
        """Recall at 5% FPR, with each domain's threshold set on its unattacked human rows."""
        is_machine = gold.labels != HUMAN
        counted, domains = is_machine | ~gold.is_attacked(), np.array(gold.columns["source"], str)
        parts = [
            np.flatnonzero(counted & (domains == name)) for name in np.unique(domains[is_machine])
        ]
        humans = [count_units(gold.units[rows[~is_machine[rows]]]) for rows in parts]
        if not parts or min(humans) < humans_needed(_FPR):
            return lambda _: {}
        rankings = [Ranking(is_machine[rows], scores[rows]) for rows in parts]

        def weighted(weights: np.ndarray | None) -> dict[str, float]:
            times = np.ones(len(scores)) if weights is None else weights
            by_domain = [
                r.scores(_TARGET, times[rows]) for r, rows in zip(rankings, parts, strict=True)
            ]
            if not all(by_domain):
                return {}
            recalls = [values["raid_recall"] for values in by_domain]
            machines = [times[rows] @ is_machine[rows] for rows in parts]
            return {"raid_recall": float(np.average(recalls, weights=machines))}

        return weighted

    def check_submitted(self, file: str) -> None:
        require(
            not file.casefold().startswith("test_none"),
            f"The run predicted {file}, and RAID scores only a submission that covers test.csv, "
            "with its attacked copies. Run it again with that file, and without dataset.attacks.",
        )

    def submission(
        self, rows: Sequence[Mapping[str, Any]], about: Mapping[str, Any]
    ) -> dict[str, str]:
        for key in about:
            choice(*METADATA).check("Each key of --about", key)
        metadata = dict.fromkeys(METADATA) | {"contact_info": ""} | dict(about)
        scores = [{"id": row["id"], "score": row["score"]} for row in rows]
        return {
            "predictions.json": json.dumps(scores),
            "metadata.json": json.dumps(metadata, indent=2),
        }
