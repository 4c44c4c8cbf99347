"""The on-disk cache: immutable files that appear by atomic rename.

Locks only stop jobs from repeating each other's work. The operating system releases them when a
job dies, so a killed job blocks no one.
"""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from tasklab.context import current
from tasklab.support.console import progress
from tasklab.support.files import atomic
from tasklab.support.hashing import KEY_BYTES, digest, text_key

Encoder = Callable[[list[str]], Sequence[np.ndarray] | np.ndarray]

# The most work that a kill can lose, and the unit in which concurrent jobs share it.
SHARD_TEXTS = 512


def cached_file(kind: str, identity: Any, write: Callable[[Path], None]) -> Path:
    """The safetensors file that `write` makes, made once for each `identity`."""
    path = current().cache_dir / kind / f"{digest(identity)}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not _is_whole(path):
            with atomic(path) as partial:
                write(partial)
    return path


def _is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "numpy"):
            return True
    except (FileNotFoundError, SafetensorError):
        return False


class TextCache:
    """One array for each text. `identity` must cover all that decides the array but the text."""

    def __init__(self, kind: str, identity: Any, shard_texts: int | None = None) -> None:
        self.kind = kind
        self._shard_texts = shard_texts or SHARD_TEXTS
        self.folder = current().cache_dir / kind / digest(identity)
        self._shards: set[Path] = set()
        self._places: dict[bytes, tuple[Path, int]] = {}

    def get(self, texts: Sequence[str], encode: Encoder) -> list[np.ndarray]:
        """The arrays of `texts`, as stored. `encode` gets only texts that no job has encoded."""
        keys = [text_key(text) for text in texts]
        self._find_new_shards()
        missing = self._absent(dict(zip(keys, texts, strict=True)))
        if missing:
            # Texts of like length share a shard, so that the encoder's batches need little padding.
            self._fill(dict(sorted(missing.items(), key=lambda item: -len(item[1]))), encode)
        return self._read(keys)

    def put(self, texts: Sequence[str], arrays: Sequence[np.ndarray]) -> None:
        """Store arrays that came as a by-product. What is stored already stays as it is."""
        known = dict(zip(texts, arrays, strict=True))
        self.get(texts, lambda new: [known[text] for text in new])

    def _absent(self, texts: Mapping[bytes, str]) -> dict[bytes, str]:
        return {key: text for key, text in texts.items() if key not in self._places}

    def _fill(self, missing: dict[bytes, str], encode: Encoder) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with progress(total=len(missing), desc=f"Encoding ({self.kind})", unit=" texts") as bar:
            while missing:
                with self._claim(missing) as keys:
                    if keys:
                        self._write(keys, encode([missing[key] for key in keys]))
                self._find_new_shards()
                left = self._absent(missing)
                bar.update(len(missing) - len(left))
                missing = left

    @contextmanager
    def _claim(self, missing: Mapping[bytes, str]) -> Iterator[list[bytes]]:
        """Reserve texts that nobody is encoding. With none left, wait for a job that is."""
        claim = self.folder / f"{uuid.uuid4().hex}.claim"
        held = FileLock(claim.with_suffix(".lock"))
        with FileLock(self.folder / "claims.lock"):
            others = self._live_claims()
            # After the claims: a job writes its shard before it gives up its claim.
            self._find_new_shards()
            absent = self._absent(missing)
            taken = set().union(*others.values())
            keys = [key for key in absent if key not in taken][: self._shard_texts]
            if keys:
                held.acquire()
                claim.write_bytes(b"".join(keys))
        if absent and not keys:
            with FileLock(next(lock for lock in others if not others[lock].isdisjoint(absent))):
                pass
        try:
            yield keys
        finally:
            held.release()
            with FileLock(self.folder / "claims.lock"):
                self._live_claims()

    def _live_claims(self) -> dict[Path, set[bytes]]:
        """The keys behind each lock that is still held. Other claims are swept away."""
        live = {}
        for claim in self.folder.glob("*.claim"):
            lock = claim.with_suffix(".lock")
            try:
                with FileLock(lock, blocking=False):
                    claim.unlink()
                lock.unlink(missing_ok=True)
            except Timeout:
                live[lock] = set(_split_keys(claim.read_bytes()))
        return live

    def _write(self, keys: list[bytes], arrays: Sequence[np.ndarray] | np.ndarray) -> None:
        if len(arrays) != len(keys):
            raise ValueError(f"The encoder returned {len(arrays)} arrays for {len(keys)} texts.")
        shard = {
            "keys": np.frombuffer(b"".join(keys), dtype=np.uint8),
            "bounds": np.cumsum([0, *map(len, arrays)]),
            # safetensors writes the raw buffer, which would scramble a transposed array.
            "values": np.ascontiguousarray(np.concatenate(list(arrays))),
        }
        with atomic(self.folder / f"{uuid.uuid4().hex}.safetensors") as partial:
            save_file(shard, partial)

    def _find_new_shards(self) -> None:
        for shard in sorted(set(self.folder.glob("*.safetensors")) - self._shards):
            self._shards.add(shard)
            if _is_whole(shard):
                with safe_open(shard, "numpy") as file:
                    for row, key in enumerate(_split_keys(file.get_tensor("keys").tobytes())):
                        self._places.setdefault(key, (shard, row))

    def _read(self, keys: list[bytes]) -> list[np.ndarray]:
        opened: dict[Path, tuple[np.ndarray, list[int]]] = {}
        arrays = []
        for key in keys:
            shard, row = self._places[key]
            if shard not in opened:
                with safe_open(shard, "numpy") as file:
                    opened[shard] = file.get_tensor("values"), file.get_tensor("bounds").tolist()
            values, bounds = opened[shard]
            arrays.append(values[bounds[row] : bounds[row + 1]])
        return arrays


def _split_keys(joined: bytes) -> list[bytes]:
    return [joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES)]
