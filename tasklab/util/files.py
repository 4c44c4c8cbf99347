"""Files: where downloads go, their digests, and writing so that a kill never leaves a part."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from tasklab.util.hashing import text_key

RESULT = "result.json"
"""A folder that has it is a finished run."""
_LARGE_BYTES = 64 << 20

when_written: dict[str, Callable[[Path], None]] = {}
"""By a file's name: what `atomic` calls, once, with the finished file before it is renamed."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden neighbour of `path`, to make as a file or a folder. On success it is renamed.

    Writers of one path take turns, so a neighbour that is already there was left by a killed one.
    """
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{text_key(path.name).hex()}.partial")
    lock = partial.with_suffix(".lock")
    try:
        with FileLock(lock):
            try:
                _remove(partial)
                yield partial
                if callback := when_written.pop(path.name, None):
                    callback(partial)
                _replace(path, partial, lock)
            finally:
                _remove(partial)
                with suppress(OSError):  # Windows removes it on release, and not before.
                    lock.unlink()
    except OSError as error:
        if error.filename in (None, str(partial), str(lock)):
            error.filename = str(path)
        raise


def _replace(path: Path, partial: Path, ordinary_file: Path) -> None:
    # safetensors makes files that only their owner can read, whatever the umask says.
    for file in filter(Path.is_file, [partial, *partial.rglob("*")]):
        with suppress(OSError):
            shutil.copymode(ordinary_file, file)
    if partial.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
    partial.replace(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def json_lines(rows: Iterable[Mapping[str, Any]]) -> str:
    encode = json.JSONEncoder(allow_nan=False).encode
    return "".join(encode(row) + "\n" for row in rows)


def short_name(location: str) -> str:
    """A file's name without its suffixes, and with its folder if it names only a split."""
    path = Path(location)
    name = (
        re.sub(r"(?i)(\.(jsonl?|ndjson|[ct]sv|parquet|xlsx))?(\.gz)?$", "", path.name) or location
    )
    is_plain = name.casefold() in ("train", "dev", "val", "valid", "test", "data")
    return f"{path.parent.name}/{name}" if is_plain and path.parent.name else name


def file_digest(path: Path) -> str:
    """A large file is read once in a process, until it is written to or replaced."""
    state = path.stat()
    read = _digest if state.st_size >= _LARGE_BYTES else _digest.__wrapped__
    return read(path, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@lru_cache(maxsize=64)
def _digest(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    """The digest of each file below a folder, by its path there. Hidden files are left out."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file() and file.name[0] != ".")
    return {file.relative_to(folder).as_posix(): file_digest(file) for file in files}


def link_or_copy(source: Path, target: Path) -> None:
    """Damage to a file reaches its links too, so only a large one is worth sharing."""
    if source.stat().st_size >= _LARGE_BYTES:
        with suppress(OSError):
            target.hardlink_to(source)
            return
    with atomic(target) as partial:
        shutil.copyfile(source, partial)


def data_dir(name: str = "") -> Path:
    """Where downloaded datasets and model pins go. Unlike the cache, they cannot be rebuilt."""
    return Path(os.environ.get("TASKLAB_DATA") or user_data_path("tasklab"), name).expanduser()
