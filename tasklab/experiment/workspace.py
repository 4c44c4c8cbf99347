"""Where a run works until its record is whole, what it resumes from, and showing the record."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tasklab.detectors.description import check_files
from tasklab.errors import UserError
from tasklab.record.run import Run
from tasklab.reports.summary import scores_text
from tasklab.util.console import printable, say
from tasklab.util.files import RESULT, json_lines, read_json, write_json, write_text
from tasklab.util.hashing import digest


class Workspace:
    def __init__(self, results_dir: Path, name: str, owner: str | None = None) -> None:
        """`owner` names a sweep's job, which may be several processes."""
        self._owner = owner
        self.record = results_dir / "runs" / name
        self._folder = results_dir / "unfinished" / name
        self.draft = self._folder / "draft"
        self._replaced = self._folder / "replaced"
        self._lock = FileLock(results_dir / ".locks" / name)

    @contextmanager
    def claimed(self, afresh: bool) -> Iterator[str | None]:
        """Keep out other jobs with this run to do. Gives an attempt's id, or None if it is done."""
        # Before the lock, which read-only results do not allow, and again after waiting for it.
        if (self.record / RESULT).exists() and not afresh:
            yield None
            return
        Path(self._lock.lock_file).parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            say("Another job is doing this same run: waiting for it.")
            self._lock.acquire()
        try:
            if self._replaced.exists() and not self.record.exists():
                self._replaced.rename(self.record)  # Killed between the two renames of `publish`.
            yield None if (self.record / RESULT).exists() and not afresh else self._begin(afresh)
        finally:
            self._lock.release()

    def _begin(self, afresh: bool) -> str:
        """An attempt lasts until the run is finished, so that W&B shows one run.

        With `afresh`, earlier work is dropped, unless this very job did it: in another of its
        processes, or before Slurm requeued it.
        """
        job = self._owner or os.environ.get("SLURM_JOB_ID")
        attempt = self.load("attempt")
        may_have_begun = self._owner or os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
        if afresh and not (may_have_begun and attempt and attempt["job"] == job):
            self.discard()
            attempt = None
        if attempt is None:
            self.store("attempt", attempt := {"id": uuid.uuid4().hex[:12], "job": job})
        return str(attempt["id"])

    def load(self, stage: str) -> Any:
        """None if that stage is not done, or if what it left is damaged."""
        try:
            outcome = read_json(self._folder / f"{stage}.json")
            return outcome if outcome.pop("checksum") == digest(outcome) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def store(self, stage: str, outcome: dict[str, Any]) -> None:
        # On one line, since indenting takes Python's slow encoder.
        line = json_lines([outcome | {"checksum": digest(outcome)}])
        write_text(self._folder / f"{stage}.json", line)
        shutil.rmtree(self.checkpoints(stage), ignore_errors=True)

    def earlier_title(self) -> str | None:
        """That of the record which this run will replace, unless that is absent or damaged."""
        with suppress(UserError):
            return Run(self.record).record.title
        return None

    def checkpoints(self, stage: str) -> Path:
        return self._folder / "checkpoints" / stage

    def stage_lock(self, stage: str) -> FileLock:
        return FileLock(self._folder / f"{stage}.lock")

    def clear_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir(parents=True)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def publish(self) -> None:
        self.record.parent.mkdir(exist_ok=True)
        if self.record.exists():
            self._set_aside_users_files()
            shutil.rmtree(self._replaced, ignore_errors=True)
            self.record.rename(self._replaced)
        try:
            self.draft.rename(self.record)
        except BaseException:
            if self._replaced.exists() and not self.record.exists():
                self._replaced.rename(self.record)
            raise
        shutil.rmtree(self._folder)

    def _set_aside_users_files(self) -> None:
        """A file that the new record does not replace is the user's, and outlives the old one."""
        aside = self.record.parents[1] / "kept" / f"{self.record.name}-{uuid.uuid4().hex[:6]}"
        for file in sorted(self.record.rglob("*")):
            name = file.relative_to(self.record)
            if (file.is_symlink() or not file.is_dir()) and not (self.draft / name).exists():
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                file.rename(aside / name)
                say(printable(f"{name} is no part of the record, and is now in {aside}"))


def show(run: Run, *, was_done: bool = False, name: object = None) -> Run:
    """A run that was done before is checked, and takes the `name` if one is given."""
    if was_done:
        if name is not None and str(name) != run.record.title:
            run.result["title"] = run.record.title = str(name)
            write_json(run.path / RESULT, run.result)
        run.check_rows()
        check_files(run.path / "detector")
        say("Already done: showing the stored result. Add force=true to run it again.")
    print(f"{scores_text(run.record)}\nRun: {printable(run.folder)}", flush=True)
    return run
