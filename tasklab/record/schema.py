"""result.json as types. docs/reference.md says what each key means."""

import copy
from typing import Any

import numpy as np
from msgspec import Struct, to_builtins

from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.detectors.description import Description, Scope
from tasklab.evaluation.assessment import Slice
from tasklab.evaluation.metrics import balanced_accuracy
from tasklab.evaluation.tasks import Evaluation, evaluation_of, stored_task
from tasklab.models.hardware import Hardware, Parameters
from tasklab.util.files import short_name
from tasklab.util.hashing import digest

FORMAT = 2
SCORED_SPLITS = ("cv", "dev", "test")

Metrics = dict[str, float]


class Split(Struct, omit_defaults=True):
    rows: int
    limited: bool
    class_counts: dict[str, int] | None
    label_map: dict[str, int]
    ids_hash: str
    hash: str
    file: str = ""
    rows_hash: str = ""
    """Of the ids, texts and labels, in any order. Older records lack it."""


class DatasetRecord(Struct, omit_defaults=True):
    name: str
    origin: str
    track: str | None
    demo: bool
    official: bool
    task: str
    classes: list[str]
    label_map: dict[str, int]
    labels_read: dict[str, str]
    splits: dict[str, Split]
    benchmark: str | None = None

    @property
    def title(self) -> str:
        """A user's files go by the training file's name."""
        return short_name(self.origin) if self.name == "files" and self.origin else self.name

    def split_of(self, scored: str) -> Split:
        return self.splits["train" if scored == "cv" else scored]

    def evaluation(self) -> Evaluation:
        return evaluation_of(stored_task(self.task, self.classes))


class Folding(Struct, omit_defaults=True):
    name: str
    settings: dict[str, Any]
    code: str | None = None
    """The digest of a user's scheme."""


class Protocol(Struct, omit_defaults=True):
    cv: Folding
    seed: int
    split_seed: int
    trainer: dict[str, Any]
    code: str
    refit_on: list[str] | None = None
    """None for train alone, which leaves the hash of such a run as it always was."""

    @property
    def fitted_splits(self) -> list[str]:
        """Those that the saved detector learnt from. The others are predicted."""
        return self.refit_on or ["train"]


class FoldDetails(Struct):
    name: str
    train_rows: int
    scored_rows: int
    undefined: dict[str, str]


class Setup(Struct):
    """What is known before training."""

    format: int
    name: str
    hash: str
    method: str
    title: str
    """What it is called in tables and plots: the `name` key."""
    dataset: DatasetRecord
    detector: Description
    protocol: Protocol
    versions: dict[str, str]
    commit: str | None
    command: str | None
    device: str
    precision: str

    def settings(self) -> dict[str, Any]:
        """Under the keys that override them, with those left open filled in."""
        detector, protocol = self.detector, self.protocol
        flat = {
            "features": "+".join(part.name for part in detector.features),
            "head": detector.own_parts()[-1].name,
            "normalise": detector.normalise,
            "cv": protocol.cv.name,
            "seed": protocol.seed,
            "split_seed": protocol.split_seed,
            "refit_on": "+".join(protocol.fitted_splits),
        }
        groups = [("cv", protocol.cv.settings), ("trainer", protocol.trainer)]
        groups += [("calibration", detector.calibration or {}), ("augment", detector.augment or {})]
        nodes = [(part.name, part) for part in detector.features]
        for node, part in [*nodes, ("head", detector.head), ("ensemble", detector.ensemble)]:
            groups.append((node, part.filled_settings() if part else {}))
        flat |= {f"{node}.{key}": value for node, group in groups for key, value in group.items()}
        flat.pop("augment.code", None)
        return flat


class RunRecord(Setup):
    """Maps that are not named for something else are by split."""

    metrics: dict[str, Metrics]
    intervals: dict[str, dict[str, list[float]]]
    undefined: dict[str, dict[str, str]]
    thresholds: dict[str, dict[str, dict[str, float]]]
    per_class: dict[str, dict[str, dict[str, int | float | None]]]
    confusion: dict[str, list[list[int]]]
    slices: dict[str, dict[str, dict[str, Slice]]]
    baselines: dict[str, Metrics]
    overlap: dict[str, dict[str, int]]
    outside_scope: dict[str, dict[str, int]]
    folds: list[Metrics]
    fold_details: list[FoldDetails]
    scope: Scope
    notes: list[str]
    counts: dict[str, int]
    fitted: dict[str, Any]
    curves: dict[str, list[dict[str, int | float]]]
    seconds: dict[str, float]
    finished: str
    checksums: dict[str, str]
    hardware: Hardware | None = None
    parameters: Parameters | None = None
    """None for a user's own components. Older records have neither this nor `hardware`."""

    def objective(self, split: str) -> float:
        """What chooses between runs, with higher being better."""
        headline, metrics = self.dataset.evaluation().headline, self.metrics[split]
        # A split of one class has no balanced accuracy.
        return headline.sign * metrics.get(headline.objective, metrics[headline.name])


def run_hash(data: DatasetRecord, detector: Description, protocol: Protocol) -> str:
    """Covers what decides the result, and no path, device or worker count."""
    rows = {k: v for k, v in to_builtins(data).items() if k not in ("origin", "labels_read")}
    for split in rows["splits"].values():
        split.pop("file", None)
        split.pop("rows_hash", None)
    return digest([rows, detector.deciding(), to_builtins(protocol)])[:12]


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """An older result.json in today's format. The file itself never changes."""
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
