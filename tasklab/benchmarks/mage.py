"""MAGE (Li et al., 2024), in which the label 1 means human."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tasklab.benchmarks.base import Benchmark, fetch_url, hub_url
from tasklab.data.columns import Fields, Layout

_SOURCE = re.compile(
    r"(?P<domain>.+?)_(?:human|machine_(?:(?:continuation|topical|specified)_)?(?P<model>.+)"
    r"|(?P<unseen>gpt4.*|human_para))",
    re.IGNORECASE,
)


def _columns(fields: Fields, where: str) -> Fields:
    if not (parts := _SOURCE.fullmatch(str(fields.get("src")).strip())):
        return {}
    return {"source": parts["domain"], "model": parts["model"] or parts["unseen"] or "human"}


LAYOUT = Layout(
    "MAGE",
    ("src",),
    _columns,
    lambda _, records: any(_columns(fields, where) for where, fields in records),
    human_labels=(1, 0),
)
_FILES = {"train": "train", "dev": "valid", "test": "test"}
_FILES |= {"ood": "test_ood_set_gpt", "ood_para": "test_ood_set_gpt_para"}


@dataclass
class Mage(Benchmark):
    name = "mage"
    layout = LAYOUT
    official = ("balanced_accuracy", "auroc")

    def stems(self) -> Mapping[str, Sequence[str]]:
        return {split: [stem] for split, stem in _FILES.items()} | {
            "dev": ["valid", "validation", "dev"]
        }

    def fetch(self, split: str, folder: Path) -> list[str]:
        return fetch_url(hub_url("yaful/MAGE", f"{_FILES[split]}.csv"), folder)
