"""result.json, as types. docs/record.md says what each key means."""

from typing import Any

from msgspec import Struct, to_builtins

from tasklab.detectors.description import Description
from tasklab.detectors.scope import Scope
from tasklab.evaluation.assessment import Slice
from tasklab.evaluation.tasks import evaluation_of, stored_task
from tasklab.evaluation.tasks.base import Evaluation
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


class Data(Struct, omit_defaults=True):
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


class Protocol(Struct):
    cv: Folding
    seed: int
    split_seed: int
    trainer: dict[str, Any]
    code: str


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
    dataset: Data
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
        }
        groups = [("cv", protocol.cv.settings), ("trainer", protocol.trainer)]
        groups += [("calibration", detector.calibration or {}), ("augment", detector.augment or {})]
        nodes = [(part.name, part) for part in detector.features]
        for node, part in [*nodes, ("head", detector.head), ("ensemble", detector.ensemble)]:
            groups.append((node, part.filled_settings() if part else {}))
        flat |= {f"{node}.{key}": value for node, group in groups for key, value in group.items()}
        flat.pop("augment.code", None)
        return flat


class Record(Setup):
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

    def objective(self, split: str) -> float:
        """What chooses between runs, with higher being better."""
        headline, metrics = self.dataset.evaluation().headline, self.metrics[split]
        # A split of one class has no balanced accuracy.
        return headline.sign * metrics.get(headline.objective, metrics[headline.name])


def run_hash(data: Data, detector: Description, protocol: Protocol) -> str:
    """Covers what decides the result, and no path, device or worker count."""
    rows = {k: v for k, v in to_builtins(data).items() if k not in ("origin", "labels_read")}
    for split in rows["splits"].values():
        split.pop("file", None)
    return digest([rows, detector.deciding(), to_builtins(protocol)])[:12]
