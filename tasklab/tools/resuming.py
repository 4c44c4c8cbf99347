"""Scoring a large file in pieces, so that a kill loses only one of them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tasklab.context import current, using
from tasklab.record.run import Run
from tasklab.util.console import say
from tasklab.util.files import read_json, write_json
from tasklab.util.hashing import digest, texts_digest


@dataclass
class Progress:
    """What is kept is in the cache, until the whole file is done."""

    run: Run
    purpose: Any
    """All else that decides the rows."""
    _files: list[Path] = field(default_factory=list)
    _done: int = 0

    def kept(self, texts: list[str], predict: Callable[[], Any], *, is_full: bool) -> Any:
        """`is_full` says that more pieces may follow."""
        self._done += len(texts)
        # A memo for each piece, or the values of every text would stay in memory.
        with using(memo={}):
            if not is_full:
                return predict()
            key = digest(
                [
                    self.run.record.hash,
                    self.run.record.finished,
                    self.purpose,
                    self._done,
                    texts_digest(texts),
                ]
            )
            self._files.append(file := current().cache_dir / "unfinished" / f"{key}.json")
            with suppress(OSError, ValueError):
                kept = read_json(file)
                say(f"{self._done:,} rows (done earlier)")
                return kept
            found = predict()
        with suppress(OSError):  # A read-only cache costs only the resuming.
            write_json(file, found)
        say(f"{self._done:,} rows")
        return found

    def finish(self) -> None:
        for file in self._files:
            with suppress(OSError):
                file.unlink()
