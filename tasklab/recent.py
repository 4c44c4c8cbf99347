"""The part of the cache that saves a sweep's jobs from repeating each other's preparation.

It holds parsed corpora, folds' features and baselines. Any change to tasklab's source or to a
library's version makes all entries unknown, so no version number can be forgotten.
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from tasklab.context import current
from tasklab.util.edits import installation_digest
from tasklab.util.files import checksums, read_json, write_json
from tasklab.util.hashing import digest

Value = TypeVar("Value")

MOST_BYTES = 8 << 30
_CHECKSUMS = ".checksums.json"
_WORTH_A_TRIM = 1 << 20


def _entry(kind: str, identity: Any) -> Path:
    return current().cache_dir / "recent" / f"{kind}-{digest([identity, installation_digest()])}"


def recall(kind: str, identity: Any, read: Callable[[Path], Value]) -> Value | None:
    """What `read` makes of the entry's folder. None if that is absent or damaged."""
    entry = _entry(kind, identity)
    with suppress(OSError, ValueError):
        if read_json(entry / _CHECKSUMS) == checksums(entry):
            with suppress(OSError):
                os.utime(entry)
            return read(entry)
    return None


def keep(kind: str, identity: Any, write: Callable[[Path], object]) -> None:
    """`write` fills an empty folder. A full or read-only disk costs only the time saved."""
    entry = _entry(kind, identity)
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        # Only its owner can read such a folder, which matters because a corpus holds texts.
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=entry.parent))
        try:
            write(draft)
            write_json(draft / _CHECKSUMS, checksums(draft))
            shutil.rmtree(entry, ignore_errors=True)
            draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        # Small entries add up too, so one in 256 of them also pays for the look.
        if _size(entry) >= _WORTH_A_TRIM or entry.name.endswith("00"):
            _trim(entry.parent)


def kept_json(kind: str, identity: Any, make: Callable[[], Value]) -> Value:
    if (found := recall(kind, identity, lambda folder: read_json(folder / "value.json"))) is None:
        found = make()
        keep(kind, identity, lambda folder: write_json(folder / "value.json", found))
    return cast(Value, found)


def _size(entry: Path) -> int:
    return sum(file.stat().st_size for file in entry.rglob("*"))


def _trim(folder: Path) -> None:
    """Those that were used longest ago go first."""
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime_ns):
        if (total := total + _size(entry)) > MOST_BYTES:
            shutil.rmtree(entry, ignore_errors=True)
