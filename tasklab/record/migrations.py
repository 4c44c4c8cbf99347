"""Reading an older result.json as one of today's format. The file itself never changes."""

import copy
from typing import Any

import numpy as np

from tasklab.benchmarks.semeval.tracks import TRACKS
from tasklab.evaluation.metrics import balanced_accuracy


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    result = copy.deepcopy(stored)
    dataset = result["dataset"]
    dataset["labels_read"] = {}
    for split in dataset["splits"].values():
        split["label_map"] = dataset["label_map"]
    for split, confusion in result["confusion"].items():
        balanced = float(balanced_accuracy(np.array(confusion)))
        result["metrics"][split]["balanced_accuracy"] = balanced
    _name_ensembles(result["detector"])
    # No scope was recorded, but the dataset may show the language.
    track = TRACKS.get(dataset["track"])
    is_english = dataset["demo"] or (track and track.is_english)
    scope = {"min_words": 1, "languages": ["en"] if is_english else None}
    result["title"] = result["method"]
    return result | {"scope": scope, "outside_scope": {}, "checksums": {}, "command": None}


def _name_ensembles(detector: dict[str, Any]) -> None:
    """An ensemble's method stood in the place of a head."""
    if "members" in detector:
        detector["ensemble"] = detector.pop("head")
        for member in detector["members"]:
            _name_ensembles(member)
