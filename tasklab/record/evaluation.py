"""An evaluation's folder: one detector on one corpus. docs/reference.md gives the format."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct, ValidationError, convert, to_builtins

from tasklab.detectors.description import Description
from tasklab.errors import Damaged, require
from tasklab.evaluation.assessment import Slice
from tasklab.evaluation.tasks import Evaluation, evaluation_of, stored_task
from tasklab.models.hardware import Hardware
from tasklab.util.files import atomic, file_digest, read_json, write_json

FORMAT = 2
EVALUATIONS = "evaluations"
RECORD, _ROWS = "evaluation.json", "predictions.jsonl"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Outside(Struct):
    """A detector that no run made."""

    kind: str
    """`function`, `file of scores`, `zero-shot` or `classifier`."""
    source: str
    """How it was named."""
    version: str
    """The digest of its code, file or model, and of its threshold."""
    threshold: float | None = None
    detector: Description | None = None

    FILE: ClassVar[str] = "file of scores"


class EvaluationRecord(Struct, kw_only=True):
    """Format 1 lacks the keys from `title` on."""

    format: int
    run: str
    """The name of its folder, or of a detector that is no run."""
    run_path: str = ""
    run_hash: str = ""
    data: str
    origin: str
    data_hash: str
    benchmark: str | None
    labels_read: str
    task: str
    classes: list[str]
    rows: int
    left_out: int
    """Rows that the detector was trained on, or copies of those."""
    outside_scope: dict[str, int]
    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    undefined: dict[str, str]
    confusion: list[list[int]] | None
    slices: dict[str, dict[str, Slice]]
    notes: list[str]
    finished: str
    checksum: str = ""
    title: str = ""
    """The name that the user gave its row."""
    outside: Outside | None = None
    rows_hash: str = ""
    """As a run's split has it, if that holds the same rows."""
    leaderboard: str | None = None
    """The benchmark whose test split it scored."""
    seconds: float | None = None
    hardware: Hardware | None = None
    versions: dict[str, str] = {}

    def evaluation(self) -> Evaluation:
        return evaluation_of(stored_task(self.task, self.classes))


@dataclass(frozen=True)
class Evaluated:
    path: Path
    record: EvaluationRecord

    @classmethod
    def open(cls, path: Path) -> "Evaluated":
        try:
            stored = read_json(path / RECORD)
            require(stored["format"] <= FORMAT, f"{path} was written by a newer tasklab.")
            evaluated = cls(path, convert(stored, EvaluationRecord))
            if file_digest(path / _ROWS) != evaluated.record.checksum:
                raise ValueError(f"{_ROWS} is not as it was written")
        except (FileNotFoundError, ValueError, KeyError, TypeError, ValidationError) as error:
            raise Damaged(path, error, "Run `tasklab evaluate` again.") from error
        return evaluated

    @classmethod
    def write(
        cls, path: Path, record: EvaluationRecord, rows: Iterable[Mapping[str, Any]]
    ) -> "Evaluated":
        """It appears whole, by one rename."""
        with atomic(path) as draft:
            draft.mkdir()
            with (draft / _ROWS).open("w", encoding="utf-8", newline="") as file:
                file.writelines(json.dumps(row, allow_nan=False) + "\n" for row in rows)
            record.checksum = file_digest(draft / _ROWS)
            write_json(draft / RECORD, to_builtins(record))
        return cls(path, record)

    def renewed(self, title: str) -> "Evaluated":
        """Tables show the newest evaluation of a corpus, which must be the one last asked for."""
        self.record.finished, self.record.title = now(), title or self.record.title
        with suppress(OSError):  # A read-only folder can still be read.
            write_json(self.path / RECORD, to_builtins(self.record))
        return self

    def predictions(self) -> list[dict[str, Any]]:
        with (self.path / _ROWS).open("rb") as file:
            return list(map(json.loads, file))

    def rows(self) -> list[dict[str, Any]]:
        """The predictions that were scored, each with its true label as `gold`."""
        return [row for row in self.predictions() if "gold" in row]
