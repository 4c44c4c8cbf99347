"""Duplicates and near-duplicates, by MinHash (Broder, 1997) over runs of three words.

Records store these signatures, so how they are made changes only with the record's format.
"""

import hashlib
import re
import string
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from tasklab.cache import cached_arrays
from tasklab.text.normalise import normalise
from tasklab.util.hashing import KEY_BYTES, text_key, texts_digest
from tasklab.util.texts import by_blocks

# The Jaccard similarity from which two texts are near-duplicates. Texts on one topic stay below
# 0.15, and a copy with a tenth of its words changed stays above 0.5.
SIMILARITY = 0.4
# A model is often given a text's prefix to continue, so up to this many words are not compared.
_PREFIX_WORDS = 30
# Shorter texts are alike by chance, so they count only if they are equal.
_FEWEST_WORDS = 8
_BANDS, _BAND_BYTES = 42, 3
SIGNATURE_BYTES = _BANDS * _BAND_BYTES
_BLOCK = 4096
# Reading less text than this again is quicker than finding it in the cache.
_CACHED_CHARACTERS = 200_000

_UNSPACED = re.compile("([\u0e00-\u0e7f\u3001-\u30ff\u3400-\u9fff])")
_NO_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * SIGNATURE_BYTES), "<u4") | 1


@dataclass(frozen=True)
class Sketches:
    """What is needed to know texts again. No text can be recovered from it."""

    keys: list[bytes]
    """Equal for texts that differ only in letter case, or in what normalisation evens out."""
    signatures: np.ndarray
    """A row for each text. Two rows agree in about the share of word runs that their texts do."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Sketches":
        if sum(map(len, texts)) < _CACHED_CHARACTERS:
            arrays = _sketch(texts)
        else:
            arrays, _ = cached_arrays("duplicates", texts_digest(texts), lambda: _sketch(texts))
        return cls([key.tobytes() for key in arrays["keys"]], arrays["signatures"])

    @classmethod
    def stored(cls, keys: Iterable[str], signatures: ArrayLike) -> "Sketches":
        """From keys in hexadecimal. Format 1 has no signatures, and so knows only equal texts."""
        rows = np.asarray(signatures, np.uint8).reshape(-1, SIGNATURE_BYTES)
        return cls([bytes.fromhex(key) for key in keys], rows)

    def __add__(self, other: "Sketches") -> "Sketches":
        return Sketches(self.keys + other.keys, np.concatenate([self.signatures, other.signatures]))

    def units(self, groups: Sequence[Hashable | None] = ()) -> np.ndarray:
        """Number the sets of texts that duplicates, near-duplicates and `groups` tie together."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        ties = [_equal_pairs(self.keys), _equal_pairs(groups), *_near_pairs(self.signatures)]
        pairs = np.concatenate(ties, axis=1)
        graph = coo_array((np.ones(pairs.shape[1]), pairs), shape=(len(self.keys),) * 2)
        return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)

    def occur_in(self, known: "Sketches") -> np.ndarray:
        """For each text, whether it repeats or nearly repeats one of `known`."""
        keys, count = set(known.keys), len(known.signatures)
        is_known = np.array([key in keys for key in self.keys], dtype=bool)
        for earlier, later in _near_pairs((known + self).signatures):
            is_known[later[(earlier < count) & (later >= count)] - count] = True
        return is_known


def _sketch(texts: Sequence[str]) -> dict[str, np.ndarray]:
    keys, signatures = zip(*by_blocks(_sketch_block, texts, "Finding duplicates"), strict=True)
    return {"keys": np.concatenate(keys), "signatures": np.concatenate(signatures)}


def _sketch_block(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    keys = np.empty((len(texts), KEY_BYTES), np.uint8)
    signatures = np.empty((len(texts), SIGNATURE_BYTES), np.uint8)
    for row, text in enumerate(texts):
        plain = normalise(text).casefold()
        keys[row], signatures[row] = np.frombuffer(text_key(plain), np.uint8), _signature(plain)
    return keys, signatures


def _signature(plain: str) -> np.ndarray:
    spaced = plain if plain.isascii() else _UNSPACED.sub(r" \1 ", plain)
    words = spaced.encode(errors="replace").translate(_NO_PUNCTUATION).split()
    if len(words) < _FEWEST_WORDS:
        return np.frombuffer(hashlib.shake_128(text_key(plain)).digest(SIGNATURE_BYTES), np.uint8)
    compared = islice(words, min(_PREFIX_WORDS, len(words) // 2), None)
    hashes = np.fromiter(map(zlib.crc32, compared), np.uint32)
    runs = (hashes[:-2] * _MULTIPLIERS[0] + hashes[1:-1]) * _MULTIPLIERS[1] + hashes[2:]
    runs ^= runs >> 15
    blocks = (runs[start : start + _BLOCK, None] for start in range(0, len(runs), _BLOCK))
    lowest = np.min([(block * _MULTIPLIERS).min(axis=0) for block in blocks], axis=0)
    return np.asarray(lowest.astype(np.uint8))


def _equal_pairs(values: Iterable[Hashable | None]) -> np.ndarray:
    first: dict[Hashable, int] = {}
    pairs = [(first.setdefault(v, row), row) for row, v in enumerate(values) if v is not None]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2).T


def _near_pairs(signatures: np.ndarray) -> Iterator[np.ndarray]:
    """Earlier and later rows that are near-duplicates.

    Rows that agree in a whole band are candidates. Each is compared only with the first and with
    the last one before it, so the time stays linear however many agree.
    """
    weights = 256 ** np.arange(_BAND_BYTES)
    for band in np.split(signatures, _BANDS, axis=1):
        values = band @ weights
        order = np.argsort(values, kind="stable")
        ranked = values[order]
        later = 1 + np.flatnonzero(ranked[1:] == ranked[:-1])
        for earlier in (later - 1, ranked.searchsorted(ranked[later])):
            pairs = order[np.stack([earlier, later])]
            agreement = (signatures[pairs[0]] == signatures[pairs[1]]).mean(axis=1)
            yield pairs[:, agreement >= SIMILARITY]
