"""A finished run's folder, which everything else only reads. docs/record.md gives the format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import ValidationError, convert
from safetensors import SafetensorError
from safetensors.numpy import load

from tasklab.context import using
from tasklab.errors import Damaged, disk_errors, require
from tasklab.record.migrations import from_format_1
from tasklab.record.schema import FORMAT, Record
from tasklab.text.duplicates import Sketches
from tasklab.util.files import checksums, read_json
from tasklab.util.hashing import digest
from tasklab.util.seeds import generators_kept

if TYPE_CHECKING:
    from tasklab.detectors.base import Detector

RESULT = "result.json"
TRAINED_ON = "trained_on.json"
SIGNATURES = "trained_on.safetensors"


class Run:
    def __init__(
        self,
        path: str | Path,
        trust: Collection[str | type] | str = (),
        context: Mapping[str, Any] | None = None,
    ) -> None:
        self._context = context or {}
        self.path = Path(path).expanduser().absolute()
        self._trust = [trust] if isinstance(trust, str) else trust
        require(
            (self.path / RESULT).is_file(),
            f"{path} is not a finished run: it has no {RESULT}. Give the folder that a run "
            "prints at its end, such as results/runs/NAME.",
        )
        try:
            self.result: dict[str, Any] = read_json(self.path / RESULT)
            version = self.result["format"]
            require(
                version <= FORMAT, f"{path} was written by a newer tasklab. Upgrade to open it."
            )
            self.record = convert(
                from_format_1(self.result) if version == 1 else self.result, Record
            )
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise Damaged(self.path / RESULT, error) from error

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """For `cv`, `dev` and `test`, where each was scored, a map from metric to value."""
        return dict(self.record.metrics)

    def predictions(self, split: str) -> list[dict[str, Any]]:
        return self._rows("predictions", split)

    def truth(self, split: str) -> list[dict[str, Any]]:
        """The true label and the unit of each predicted row, and for `cv` its fold."""
        return self._rows("truth", split)

    @cached_property
    def detector(self) -> Detector:
        from tasklab.detectors.loading import load_detector

        with disk_errors(), generators_kept(), using(**self._context):
            try:
                detector = load_detector(self.path / "detector", self._trust)
            except (FileNotFoundError, json.JSONDecodeError, SafetensorError) as error:
                raise Damaged(self.path / "detector", error) from error
        detector.scope, detector.context = self.record.scope, self._context
        return detector

    def trained_on(self) -> Sketches:
        """By which a training text, or a near-duplicate of one, is known again."""
        try:
            keys = json.loads(self._read(TRAINED_ON))
            signatures: Any = (
                [] if self.record.format == 1 else load(self._read(SIGNATURES))["rows"]
            )
            return Sketches.stored(keys, signatures)
        except (ValueError, TypeError) as error:
            raise Damaged(self.path / TRAINED_ON, error) from error

    def detector_digest(self) -> str:
        return digest(checksums(self.path / "detector"))

    def check_rows(self) -> None:
        """Refuse the record if its predictions or its labels are damaged."""
        for kind in ("predictions", "truth"):
            for split in self.splits(kind):
                self._lines(kind, split)

    def splits(self, kind: str) -> list[str]:
        """Those that have `predictions`, or `truth`."""
        if kind == "truth":
            return list(self.record.metrics)
        held_out = [split for split in self.record.dataset.splits if split != "train"]
        return ["cv", *held_out] if self.record.folds else held_out

    def _rows(self, kind: str, split: str) -> list[dict[str, Any]]:
        present = self.splits(kind)
        require(
            split in present,
            f"{self.path.name} has no {kind} for {split!r}, only: {', '.join(present) or 'none'}.",
        )
        try:
            return [json.loads(line) for line in self._lines(kind, split)]
        except ValueError as error:
            raise Damaged(self.path / kind / f"{split}.jsonl", error) from error

    def _lines(self, kind: str, split: str) -> list[bytes]:
        content = self._read(name := f"{kind}/{split}.jsonl")
        lines = content.splitlines()
        # Format 1 has no checksums.
        rows = self.record.dataset.split_of(split).rows
        if len(lines) != rows or b"\0" in content or not content.endswith(b"}\n"):
            raise Damaged(self.path / name, f"it does not hold {rows:,} whole rows")
        return lines

    def _read(self, name: str) -> bytes:
        try:
            content = (self.path / name).read_bytes()
        except FileNotFoundError as error:
            raise Damaged(self.path / name, "it is missing") from error
        expected = self.record.checksums.get(name)
        if expected and hashlib.sha256(content).hexdigest() != expected:
            raise Damaged(self.path / name, "it is not as it was written")
        return content
