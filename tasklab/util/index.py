"""Which file of a folder holds each key, so that a look-up takes no longer for more files."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

_FILE = "index.sqlite"
# Fewer than the parameters that any SQLite allows.
_KEYS_AT_ONCE = 900


@dataclass(frozen=True)
class Index:
    """It may name a file that is gone. An index that is absent or damaged is made anew."""

    folder: Path
    contents: Callable[[Path], Iterable[tuple[Path, Sequence[bytes]]]]
    """Each file in a folder, with its keys."""

    def find(self, keys: Sequence[bytes]) -> dict[bytes, Path]:
        names: dict[bytes, str] = {}

        def select(index: sqlite3.Connection) -> None:
            for part in (keys[n : n + _KEYS_AT_ONCE] for n in range(0, len(keys), _KEYS_AT_ONCE)):
                marks = ",".join("?" * len(part))
                names.update(index.execute(f"SELECT * FROM places WHERE key IN ({marks})", part))

        if os.access(self.folder, os.W_OK):
            self._locked(select)
        else:
            with suppress(sqlite3.DatabaseError), closing(self._open("ro")) as index:
                select(index)
        files = {name: self.folder / name for name in set(names.values())}
        return {key: files[name] for key, name in names.items()}

    def add(self, file: Path, keys: Sequence[bytes]) -> None:
        self._locked(lambda index: _insert(index, file, keys))

    def _locked(self, work: Callable[[sqlite3.Connection], None]) -> None:
        with FileLock(self.folder / "index.lock"):
            with suppress(sqlite3.DatabaseError), closing(self._open("rw")) as index, index:
                work(index)
                return
            for file in self.folder.glob(f"{_FILE}*"):
                file.unlink()
            (self.folder / _FILE).touch()  # SQLite would not follow the umask.
            try:
                with closing(self._open("rw")) as index, index:
                    # With the table in the transaction, a kill leaves no index that lacks files.
                    index.execute("BEGIN")
                    index.execute("CREATE TABLE places (key PRIMARY KEY, name) WITHOUT ROWID")
                    for held in self.contents(self.folder):
                        _insert(index, *held)
                    work(index)
            except sqlite3.OperationalError as error:
                raise OSError(None, str(error), str(self.folder / _FILE)) from error

    def _open(self, mode: str) -> sqlite3.Connection:
        # SQLite's own locks fail on some network file systems.
        address = f"{(self.folder / _FILE).absolute().as_uri()}?mode={mode}&nolock=1"
        index = sqlite3.connect(address, uri=True)
        index.execute("PRAGMA synchronous = OFF")
        return index


def _insert(index: sqlite3.Connection, file: Path, keys: Sequence[bytes]) -> None:
    index.executemany("REPLACE INTO places VALUES (?, ?)", ((key, file.name) for key in keys))
