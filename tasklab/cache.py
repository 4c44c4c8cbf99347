"""The on-disk cache: immutable files that appear by atomic rename.

Locks only stop jobs from repeating each other's work. The operating system releases them when a
job dies, so a killed job blocks no one.
"""

import os
import tempfile
import uuid
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tasklab.context import current
from tasklab.util.console import printable, progress, say
from tasklab.util.edits import edits_digest
from tasklab.util.files import atomic
from tasklab.util.hashing import digest, split_keys, text_key

Arrays = dict[str, np.ndarray]
Encoder = Callable[[list[str]], Sequence[np.ndarray] | np.ndarray]

# The most work that a kill can lose, and the unit in which concurrent jobs share it.
SHARD_TEXTS = 512
_CLAIMS = "claims"


@dataclass(frozen=True)
class Kind:
    version: int
    """Raise it whenever the same input would give other values."""
    sources: tuple[str, ...]
    """The files whose uncommitted edits may change those values."""
    libraries: tuple[str, ...] = ("transformers",)


_FROZEN_PASS = ("features/frozen_pass.py", "models/store.py", "models/onednn.py")
_LM_PASS = ("models/lm/engine.py", "models/lm/masked.py", "models/store.py", "models/onednn.py")
KINDS = {
    "attacks": Kind(1, ("attacks/*.py", "models/lm/writer.py", "text/sentences.py")),
    "classifier": Kind(1, _FROZEN_PASS),
    "duplicates": Kind(1, ("text/duplicates.py", "text/normalise.py", "text/look_alikes.py"), ()),
    "encoder": Kind(1, _FROZEN_PASS),
    "lm": Kind(2, _LM_PASS),
    "refills": Kind(1, ("models/lm/refills.py",)),
    "sbert": Kind(1, ("features/sbert.py",), ("sentence-transformers", "transformers")),
    "states": Kind(1, _LM_PASS),
    "transcripts": Kind(1, ("models/speech.py", "util/audio.py"), ("transformers", "av")),
    "vectors": Kind(
        1,
        (
            "features/vectors.py",
            "features/word_*.py",
            "features/tokenising.py",
            "features/*_training.py",
        ),
        (),
    ),
}
_library_version = cache(version)


def _key(kind: str, identity: Any) -> Path:
    """An entry's place inside the cache. A user's own kind has only its `identity`."""
    if known := KINDS.get(kind):
        libraries = [_library_version(name) for name in known.libraries]
        identity = [identity, known.version, edits_digest(*known.sources), libraries]
    return Path(kind, digest(identity))


def _writable(key: Path) -> Path:
    """Where to write an entry: in the cache or, if that is read-only, in a temporary one."""
    path = current().cache_dir / key
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.is_dir())
    return path if os.access(nearest, os.W_OK) else Path(_stand_in(current().cache_dir).name, key)


@cache
def _stand_in(cache_dir: Path) -> tempfile.TemporaryDirectory[str]:
    say(f"The cache {printable(cache_dir)} is read-only, so new values are not kept.")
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


class TextCache:
    """One array for each text. `identity` must cover all that decides the array but the text."""

    def __init__(self, kind: str, identity: Any, shard_texts: int | None = None) -> None:
        self.kind = kind
        self._shard_texts = shard_texts or SHARD_TEXTS
        self._key = _key(kind, identity)
        self._cached = self.folder = current().cache_dir / self._key
        self._shards: set[Path] = set()
        self._damaged: set[Path] = set()
        self._turn: str | None = None
        self._places: dict[bytes, tuple[Path, int]] = {}

    def get(self, texts: Sequence[str], encode: Encoder) -> list[np.ndarray]:
        """The arrays of `texts`, as stored. `encode` gets only texts that no job has encoded."""
        keys = [text_key(text) for text in texts]
        while True:
            self._find_new_shards()
            if missing := self._absent(dict(zip(keys, texts, strict=True))):
                # Texts of like length share a shard, so that batches need little padding.
                self._fill(dict(sorted(missing.items(), key=lambda item: -len(item[1]))), encode)
            if (arrays := self._read(keys)) is not None:
                return arrays

    def put(self, texts: Sequence[str], arrays: Sequence[np.ndarray]) -> None:
        """Store arrays that came as a by-product. What is stored already stays as it is."""
        known = dict(zip(texts, arrays, strict=True))
        self.get(texts, lambda new: [known[text] for text in new])

    def _absent(self, texts: Mapping[bytes, str]) -> dict[bytes, str]:
        return {key: text for key, text in texts.items() if key not in self._places}

    def _fill(self, missing: dict[bytes, str], encode: Encoder) -> None:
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
        claim, turn = claims / f"{uuid.uuid4().hex}.claim", claims / "turn"
        held = FileLock(claim.with_suffix(".lock"))
        with FileLock(claims / "claims.lock"):
            others = self._live_claims()
            # Listing the shards before each new one would take quadratic time, so a job that was
            # alone at its last claim does so only if another has made one since.
            if not (turn.exists() and turn.read_text() == self._turn):
                # After the claims: a job writes its shard before it gives up its claim.
                self._find_new_shards()
            turn.write_text(claim.stem)
            self._turn = None if others else claim.stem
            taken = set().union(*others.values())
            keys: list[bytes] = []
            postponed: list[bytes] = []
            while waiting and len(keys) < self._shard_texts:
                if (key := waiting.popleft()) not in self._places:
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
        _store(shard, path := self.folder / f"{uuid.uuid4().hex}.safetensors")
        self._index(path, keys)

    def _find_new_shards(self) -> None:
        folders = {self._cached, self.folder}
        present = {shard for folder in folders for shard in folder.glob("*.safetensors")}
        for shard in sorted(present - self._shards):
            stored = _load(shard, "keys")
            self._index(shard, split_keys(stored["keys"].tobytes()) if stored else [])

    def _index(self, shard: Path, keys: list[bytes]) -> None:
        self._shards.add(shard)
        for row, key in enumerate(keys):
            self._places.setdefault(key, (shard, row))

    def _read(self, keys: list[bytes]) -> list[np.ndarray] | None:
        """None if a shard proves damaged. It is then forgotten, so its texts count as missing."""
        opened = {shard: _load(shard) for shard in {self._places[key][0] for key in keys}}
        if damaged := {shard for shard, arrays in opened.items() if not arrays}:
            for shard in damaged:
                with suppress(OSError):
                    shard.unlink()
            self._damaged |= damaged
            # Another shard may hold the same texts, so all are looked at again.
            self._shards, self._places = set(self._damaged), {}
            return None
        bounds = {shard: arrays["bounds"].tolist() for shard, arrays in opened.items()}
        return [
            opened[shard]["values"][bounds[shard][row] : bounds[shard][row + 1]]
            for shard, row in map(self._places.__getitem__, keys)
        ]
