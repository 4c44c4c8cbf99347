"""Stable digests of settings and texts."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

KEY_BYTES = 16


def digest(value: Any) -> str:
    """The digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[: 2 * KEY_BYTES]


def text_key(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:KEY_BYTES]


def texts_digest(texts: Iterable[str]) -> str:
    return keys_digest(map(text_key, texts))


def keys_digest(keys: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(keys)).hexdigest()[: 2 * KEY_BYTES]


def split_keys(joined: bytes) -> list[bytes]:
    return [joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES)]
