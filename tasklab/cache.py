"""The on-disk cache: immutable entries that appear by atomic rename.

`TextCache` holds an array for each text, `cached_arrays` holds arrays for a whole input, and
`store_folder` holds what a sweep's jobs share. No entry holds a readable text.

Locks only stop jobs from repeating each other's work. The operating system releases them when a
job dies, so a killed job blocks no one.
"""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tasklab.context import current
from tasklab.util.console import printable, progress, say
from tasklab.util.files import atomic, checksums, read_json, write_json
from tasklab.util.hashing import (
    digest,
    edits_digest,
    installation_digest,
    keys_digest,
    split_keys,
    text_key,
)
from tasklab.util.index import Index

Value = TypeVar("Value")
Arrays = dict[str, np.ndarray]
ArraysByKey = dict[bytes, np.ndarray]
ComputeArrays = Callable[[list[str]], Sequence[np.ndarray] | np.ndarray]

# The most work that a kill can lose, and the unit in which concurrent jobs share it.
SHARD_TEXTS = 512
# Of all folders together.
MOST_BYTES = 8 << 30
_WORTH_A_TRIM = 1 << 20
_CLAIMS, _CHECKSUMS, _JSON = "claims", ".checksums.json", "value.json"
_NONCE_BYTES = 16


class CacheKind(NamedTuple):
    version: int
    """Raise it whenever the same input would give other values."""
    package: str
    """Its uncommitted edits give new keys, as do those in `models` and `text`."""


KINDS = {
    "attacks": CacheKind(2, "attacks"),
    "classifier": CacheKind(1, "features"),
    "continuations": CacheKind(1, "detectors"),
    "duplicates": CacheKind(1, "text"),
    "encoder": CacheKind(1, "features"),
    "lm": CacheKind(2, "models"),
    "refills": CacheKind(2, "features"),
    "sbert": CacheKind(2, "features"),
    "states": CacheKind(1, "models"),
    "transcripts": CacheKind(2, "models"),
    "vectors": CacheKind(1, "features"),
}
library_version = cache(version)


def _key(kind: str, identity: Any) -> Path:
    """An entry's place inside the cache. A user's own kind has only its `identity`."""
    if known := KINDS.get(kind):
        edits = edits_digest(f"{known.package}/*.py", "models/**/*.py", "text/*.py")
        identity = [identity, known.version, edits, library_version("transformers")]
    return Path(kind, digest(identity))


def _writable(key: Path) -> Path:
    """Where to write an entry: in the cache or, if that is read-only, in a temporary one."""
    path = current().cache_dir / key
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.is_dir())
    return path if os.access(nearest, os.W_OK) else Path(_stand_in(current().cache_dir).name, key)


@cache
def _stand_in(cache_dir: Path) -> tempfile.TemporaryDirectory[str]:
    say(f"The cache {printable(cache_dir)} is read-only, so new values are not stored.")
    return tempfile.TemporaryDirectory(prefix="tasklab-cache-")


def cached_arrays(kind: str, identity: Any, make: Callable[[], Arrays]) -> tuple[Arrays, Path]:
    """What `make` returns, made once for each `identity`, and the file that holds it."""
    key = _key(kind, identity).with_suffix(".safetensors")
    if arrays := _load(path := current().cache_dir / key):
        return arrays, path
    path = _writable(key)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (arrays := _load(path)):
            _store(arrays := make(), path)
    return arrays, path


def _store(arrays: Arrays, path: Path) -> None:
    # safetensors writes the raw buffer, which would scramble a transposed array.
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic(path) as partial:
        save_file(arrays, partial, {name: _checksum(array) for name, array in arrays.items()})


def _load(path: Path, *names: str) -> Arrays:
    """The named arrays, or all. Empty if the file is absent or damaged."""
    try:
        with safe_open(path, "numpy") as file:
            expected = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in names or file.keys()}
    except (FileNotFoundError, SafetensorError):
        return {}
    is_whole = all(expected.get(name) == _checksum(array) for name, array in arrays.items())
    return arrays if is_whole else {}


def _checksum(array: np.ndarray) -> str:
    return f"{zlib.crc32(array.reshape(-1).view(np.uint8).data):08x}"


def load_folder(kind: str, identity: Any, read: Callable[[Path], Value]) -> Value | None:
    """What `read` makes of a stored folder. None if that is absent or damaged."""
    folder = _folder(kind, identity)
    with suppress(OSError, ValueError):
        if read_json(folder / _CHECKSUMS) == checksums(folder):
            with suppress(OSError):
                os.utime(folder)
            return read(folder)
    return None


def store_folder(kind: str, identity: Any, write: Callable[[Path], object]) -> None:
    """`write` fills an empty folder. A full or read-only disk costs only the time saved."""
    folder = _folder(kind, identity)
    with suppress(OSError):
        with atomic(folder) as draft:
            draft.mkdir()
            write(draft)
            write_json(draft / _CHECKSUMS, checksums(draft))
        # Small folders add up too, so one in 256 of them also pays for the look.
        if _size(folder) >= _WORTH_A_TRIM or folder.name.endswith("00"):
            _trim(folder.parent)


def remove_folder(kind: str, identity: Any) -> None:
    shutil.rmtree(_folder(kind, identity), ignore_errors=True)


def load_json(kind: str, identity: Any) -> Any:
    return load_folder(kind, identity, lambda folder: read_json(folder / _JSON))


def store_json(kind: str, identity: Any, value: Any) -> None:
    store_folder(kind, identity, lambda folder: write_json(folder / _JSON, value))


def cached_json(kind: str, identity: Any, make: Callable[[], Value]) -> Value:
    if (value := load_json(kind, identity)) is None:
        store_json(kind, identity, value := make())
    return cast(Value, value)


def _folder(kind: str, identity: Any) -> Path:
    """Any code may bear on what it holds, so the whole installation stands in for a version."""
    return current().cache_dir / "recent" / f"{kind}-{digest([identity, installation_digest()])}"


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*"))


def _trim(parent: Path) -> None:
    """The folders that were used longest ago go first."""
    total = 0
    for folder in sorted(parent.iterdir(), key=lambda folder: -folder.stat().st_mtime_ns):
        if (total := total + _size(folder)) > MOST_BYTES:
            shutil.rmtree(folder, ignore_errors=True)


def _encrypted(text: str, value: Any) -> np.ndarray:
    plain = np.frombuffer(json.dumps(value).encode(), np.uint8)
    nonce = _key_stream(text, plain, _NONCE_BYTES)
    return np.concatenate([nonce, plain ^ _key_stream(text, nonce, len(plain))])


def _decrypted(text: str, stored: np.ndarray) -> Any:
    nonce, value = np.split(stored, [_NONCE_BYTES])
    return json.loads((value ^ _key_stream(text, nonce, len(value))).tobytes())


def _key_stream(text: str, salt: np.ndarray, length: int) -> np.ndarray:
    secret = hashlib.sha512(text.encode("utf-8", "surrogatepass")).digest()
    return np.frombuffer(hashlib.shake_256(secret + salt.tobytes()).digest(length), np.uint8)


class TextCache:
    """One array for each text. `identity` must cover all that decides the array but the text."""

    def __init__(self, kind: str, identity: Any, shard_texts: int | None = None) -> None:
        self.kind = kind
        self._shard_texts = shard_texts or SHARD_TEXTS
        self._key = _key(kind, identity)
        self._cached = self.folder = current().cache_dir / self._key
        self._damaged: set[Path] = set()

    def get(self, texts: Sequence[str], encode: ComputeArrays) -> list[np.ndarray]:
        """The arrays of `texts`, as stored. `encode` gets only texts that no job has encoded."""
        keys = [text_key(text) for text in texts]
        wanted, loaded = dict(zip(keys, texts, strict=True)), ArraysByKey()
        while lacking := [key for key in wanted if key not in loaded]:
            places = self._places(lacking)
            if missing := [(key, wanted[key]) for key in lacking if key not in places]:
                # Texts of like length share a shard, so that batches need little padding.
                self._fill(dict(sorted(missing, key=lambda pair: -len(pair[1]))), encode)
            loaded |= self._read(self._places(lacking) if missing else places)
        return [loaded[key] for key in keys]

    def get_encrypted(
        self, texts: Sequence[str], make: Callable[[list[str]], Iterable[Value]]
    ) -> list[Value]:
        """`get` for JSON values that quote their text. Only those who have it can read them."""
        stored = self.get(texts, lambda new: list(map(_encrypted, new, make(new))))
        return list(map(_decrypted, texts, stored))

    def put(self, texts: Sequence[str], arrays: Sequence[np.ndarray]) -> None:
        """Store arrays that came as a by-product. What is stored already stays as it is."""
        known = dict(zip(texts, arrays, strict=True))
        self.get(texts, lambda new: [known[text] for text in new])

    def _fill(self, missing: dict[bytes, str], encode: ComputeArrays) -> None:
        self.folder = _writable(self._key)
        (self.folder / _CLAIMS).mkdir(parents=True, exist_ok=True)
        waiting = deque(missing)
        with progress(total=len(missing), desc=f"Encoding ({self.kind})", unit=" texts") as bar:
            while count := len(waiting):
                with self._claim(waiting) as keys:
                    if keys:
                        self._write(keys, encode([missing[key] for key in keys]))
                bar.update(count - len(waiting))

    @contextmanager
    def _claim(self, waiting: deque[bytes]) -> Iterator[list[bytes]]:
        """Take from `waiting` texts that nobody is encoding. With none, wait for a job that is."""
        claims = self.folder / _CLAIMS
        claim = claims / f"{uuid.uuid4().hex}.claim"
        held = FileLock(claim.with_suffix(".lock"))
        with FileLock(claims / "claims.lock"):
            others = self._live_claims()
            taken = set().union(*others.values())
            keys: list[bytes] = []
            postponed: list[bytes] = []
            while waiting and len(keys) < self._shard_texts:
                count = min(len(waiting), self._shard_texts - len(keys))
                some = [waiting.popleft() for _ in range(count)]
                # After the claims: a job stores its shard before it gives up its claim.
                stored = self._places(some)
                for key in (key for key in some if key not in stored):
                    (postponed if key in taken else keys).append(key)
            waiting.extend(postponed)
            if keys:
                held.acquire()
                claim.write_bytes(b"".join(keys))
        if postponed and not keys:
            with FileLock(next(lock for lock in others if postponed[0] in others[lock])):
                pass
        try:
            yield keys
        finally:
            held.release()
            with FileLock(claims / "claims.lock"):
                self._live_claims()

    def _live_claims(self) -> dict[Path, set[bytes]]:
        """The keys behind each lock that is still held. Other claims are swept away."""
        live = {}
        for claim in (self.folder / _CLAIMS).glob("*.claim"):
            lock = claim.with_suffix(".lock")
            try:
                with FileLock(lock, blocking=False):
                    claim.unlink()
                lock.unlink(missing_ok=True)
            except Timeout:
                live[lock] = set(split_keys(claim.read_bytes()))
        return live

    def _write(self, keys: list[bytes], arrays: Sequence[np.ndarray] | np.ndarray) -> None:
        if len(arrays) != len(keys):
            raise ValueError(f"The encoder returned {len(arrays)} arrays for {len(keys)} texts.")
        shard = {
            "keys": np.frombuffer(b"".join(keys), dtype=np.uint8),
            "bounds": np.cumsum([0, *map(len, arrays)]),
            "values": np.concatenate(list(arrays)),
        }
        # Named by its texts, so that a rerun replaces the part of one that a killed job left.
        _store(shard, path := self.folder / f"{keys_digest(keys)}.safetensors")
        Index(self.folder, _shards_in).add(path, keys)
        self._damaged.discard(path)

    def _places(self, keys: list[bytes]) -> dict[bytes, Path]:
        folders = dict.fromkeys([self._cached, self.folder])
        places = (place for f in folders for place in Index(f, _shards_in).find(keys).items())
        return {key: shard for key, shard in places if shard not in self._damaged}

    def _read(self, places: dict[bytes, Path]) -> ArraysByKey:
        """A shard that proves damaged is forgotten, so its texts then count as missing."""
        loaded, wanted = ArraysByKey(), defaultdict(list)
        for key, shard in places.items():
            wanted[shard].append(key)
        for shard, keys in wanted.items():
            arrays = _load(shard)
            rows = {key: row for row, key in enumerate(_keys_of(arrays))}
            if rows.keys() >= set(keys):
                bounds, values = arrays["bounds"].tolist(), arrays["values"]
                loaded |= {key: values[bounds[rows[key]] : bounds[rows[key] + 1]] for key in keys}
            else:
                self._damaged.add(shard)
        return loaded


def _shards_in(folder: Path) -> Iterator[tuple[Path, list[bytes]]]:
    return ((shard, _keys_of(_load(shard, "keys"))) for shard in folder.glob("*.safetensors"))


def _keys_of(shard: Arrays) -> list[bytes]:
    return split_keys(shard["keys"].tobytes()) if shard else []
