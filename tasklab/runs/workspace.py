"""Where a run works until its record is whole, and what it resumes from after a kill."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tasklab.runs.record import RESULT
from tasklab.support.console import say
from tasklab.support.files import read_json, write_json


class Workspace:
    def __init__(self, results_dir: Path, name: str) -> None:
        self.record = results_dir / "runs" / name
        self._folder = results_dir / "unfinished" / name
        self._replaced = self._folder / "replaced"
        self._lock = FileLock(results_dir / ".locks" / name)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep out other jobs with the same run to do. They then find it finished."""
        Path(self._lock.lock_file).parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            say("Another job is doing this same run: waiting for it.")
            self._lock.acquire()
        try:
            if self._replaced.exists() and not self.record.exists():
                self._replaced.rename(self.record)  # Killed between the two renames of `publish`.
            yield
        finally:
            self._lock.release()

    @property
    def is_finished(self) -> bool:
        return (self.record / RESULT).exists()

    def attempt_id(self) -> str:
        """Stays the same until the run is finished, so that W&B shows one run and not several."""
        if (known := self.recall("attempt")) is None:
            self.keep("attempt", known := uuid.uuid4().hex[:12])
        return str(known)

    def recall(self, stage: str) -> Any:
        file = self._folder / f"{stage}.json"
        return read_json(file) if file.exists() else None

    def keep(self, stage: str, outcome: Any) -> None:
        write_json(self._folder / f"{stage}.json", outcome)
        shutil.rmtree(self.checkpoints(stage), ignore_errors=True)

    def checkpoints(self, stage: str) -> Path:
        return self._folder / "checkpoints" / stage

    def draft(self) -> Path:
        """An empty folder for the record."""
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        return draft

    def publish(self, draft: Path) -> None:
        self.record.parent.mkdir(exist_ok=True)
        if self.record.exists():
            shutil.rmtree(self._replaced, ignore_errors=True)
            self.record.rename(self._replaced)
        try:
            draft.rename(self.record)
        except BaseException:
            if self._replaced.exists() and not self.record.exists():
                self._replaced.rename(self.record)
            raise
        shutil.rmtree(self._folder)
