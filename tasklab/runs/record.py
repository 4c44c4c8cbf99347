"""A finished run's folder, which everything else only reads. docs/record.md gives the format."""

from __future__ import annotations

import json
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasklab.errors import UserError, first_line, require
from tasklab.support.files import file_digest, read_json
from tasklab.support.hashing import digest

if TYPE_CHECKING:
    from tasklab.detectors.base import Detector

FORMAT = 1
RESULT = "result.json"
TRAINED_ON = "trained_on.json"
SCORED_SPLITS = ("cv", "dev", "test")


class Run:
    def __init__(self, path: str | Path, trust: Collection[str | type] | str = ()) -> None:
        self.path = Path(path).expanduser().absolute()
        self._trust = [trust] if isinstance(trust, str) else trust
        require(
            (self.path / RESULT).is_file(),
            f"{path} is not a finished run: it has no {RESULT}. Give the folder that a run "
            "prints at its end, such as results/runs/NAME.",
        )
        try:
            self.result: dict[str, Any] = read_json(self.path / RESULT)
            is_known = self.result["format"] <= FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged(RESULT, error) from error
        require(is_known, f"{path} was written by a newer tasklab. Upgrade to open it.")

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def metrics(self) -> dict[str, dict[str, float]]:
        """For `cv`, `dev` and `test`, where each was scored, a map from metric to value."""
        return dict(self.result["metrics"])

    def predictions(self, split: str) -> list[dict[str, Any]]:
        return self._rows("predictions", split)

    def truth(self, split: str) -> list[dict[str, Any]]:
        """The true label and the unit of each predicted row, and for `cv` its fold."""
        return self._rows("truth", split)

    @cached_property
    def detector(self) -> Detector:
        from safetensors import SafetensorError

        from tasklab.detectors.loading import load_detector

        try:
            return load_detector(self.path / "detector", self._trust)
        except (OSError, json.JSONDecodeError, SafetensorError) as error:
            raise self._damaged("detector", error) from error

    def trained_on(self) -> set[str]:
        """A digest of each training text, by which the same text is known again."""
        try:
            return set(read_json(self.path / TRAINED_ON))
        except (OSError, ValueError) as error:
            raise self._damaged(TRAINED_ON, error) from error

    def detector_digest(self) -> str:
        folder = self.path / "detector"
        files = (file for file in folder.rglob("*") if file.is_file() and file.name[0] != ".")
        return digest({file.relative_to(folder).as_posix(): file_digest(file) for file in files})

    def splits(self, kind: str) -> list[str]:
        """Those that have `predictions`, or `truth`."""
        return [s for s in SCORED_SPLITS if (self.path / kind / f"{s}.jsonl").exists()]

    def _rows(self, kind: str, split: str) -> list[dict[str, Any]]:
        present = self.splits(kind)
        require(
            split in present,
            f"{self.path.name} has no {kind} for {split!r}, only: {', '.join(present) or 'none'}.",
        )
        name = f"{kind}/{split}.jsonl"
        try:
            return [json.loads(line) for line in (self.path / name).read_bytes().splitlines()]
        except ValueError as error:
            raise self._damaged(name, error) from error

    def _damaged(self, part: str, error: Exception) -> UserError:
        return UserError(
            f"{self.path / part} is damaged ({first_line(error)}). Copy it again, or rerun the "
            "experiment with force=true."
        )
