"""One saved detector's result on one corpus, as `evaluate` records it."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError, convert, to_builtins

from tasklab.errors import Damaged, require
from tasklab.evaluation.assessment import Slice
from tasklab.evaluation.tasks import evaluation_of, stored_task
from tasklab.evaluation.tasks.base import Evaluation
from tasklab.util.files import atomic, file_digest, read_json, write_json

EVALUATION_FORMAT = 1
EVALUATIONS = "evaluations"
_RECORD, _ROWS = "evaluation.json", "predictions.jsonl"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Cell(Struct, kw_only=True):
    format: int
    run: str
    """The name of its folder."""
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

    def evaluation(self) -> Evaluation:
        return evaluation_of(stored_task(self.task, self.classes))


@dataclass(frozen=True)
class Evaluated:
    path: Path
    cell: Cell

    @classmethod
    def open(cls, path: Path) -> "Evaluated":
        try:
            stored = read_json(path / _RECORD)
            is_known = stored["format"] <= EVALUATION_FORMAT
            require(is_known, f"{path} was written by a newer tasklab.")
            evaluated = cls(path, convert(stored, Cell))
            if file_digest(path / _ROWS) != evaluated.cell.checksum:
                raise ValueError(f"{_ROWS} is not as it was written")
        except (FileNotFoundError, ValueError, KeyError, TypeError, ValidationError) as error:
            raise Damaged(path, error, "Run `tasklab evaluate` again.") from error
        return evaluated

    @classmethod
    def write(cls, path: Path, cell: Cell, rows: Iterable[Mapping[str, Any]]) -> "Evaluated":
        """It appears whole, by one rename."""
        with atomic(path) as draft:
            draft.mkdir()
            with (draft / _ROWS).open("w", encoding="utf-8", newline="") as file:
                file.writelines(json.dumps(row, allow_nan=False) + "\n" for row in rows)
            cell.checksum = file_digest(draft / _ROWS)
            write_json(draft / _RECORD, to_builtins(cell))
        return cls(path, cell)

    def renewed(self) -> "Evaluated":
        """Tables show the newest evaluation of a corpus, which must be the one last asked for."""
        self.cell.finished = now()
        with suppress(OSError):  # A read-only folder can still be read.
            write_json(self.path / _RECORD, to_builtins(self.cell))
        return self

    def rows(self) -> list[dict[str, Any]]:
        """Each prediction, with its true label as `gold`."""
        with (self.path / _ROWS).open("rb") as file:
            return list(map(json.loads, file))
