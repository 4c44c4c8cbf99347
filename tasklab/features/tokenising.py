"""Splitting texts into words once, so that every fold works on arrays of numbers."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from tasklab.context import remember
from tasklab.util.console import progress
from tasklab.util.memo import per_text

# Chinese and Japanese put no spaces between words, so each character counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
# Lower case, with punctuation and clitics apart, as in the vocabulary of GloVe 6B.
_WORD = re.compile(rf"{_LETTER}+(?=n't\b)|n't\b|(?<=\w)'(?:s|re|ve|ll|d|m)\b|{_LETTER}+|\S")
_BLOCK_TEXTS = 2048
UNKNOWN = -1


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("\u2019", "'"))


class _Numbers(dict[str, bytes]):
    def __missing__(self, word: str) -> bytes:
        packed = self[word] = len(self).to_bytes(4, sys.byteorder)
        return packed


class _Lexicon(dict[str, bytes]):
    """Maps what stands between two spaces to the numbers of its words, packed to be joined.

    The numbers follow the order in which words were first met, so no result may depend on them.
    """

    def __init__(self) -> None:
        self.numbers = _Numbers()

    def __missing__(self, chunk: str) -> bytes:
        packed = self[chunk] = b"".join(map(self.numbers.__getitem__, split_words(chunk)))
        return packed

    def encode(self, texts: list[str]) -> Iterator[np.ndarray]:
        import pyarrow as pa
        from pyarrow import compute

        # Arrow finds a block's distinct chunks, so that Python meets each once and not at each use.
        for start in progress(range(0, len(texts), _BLOCK_TEXTS), desc="Splitting", unit=" blocks"):
            block = pa.array(texts[start : start + _BLOCK_TEXTS], pa.large_string())
            chunks = compute.ascii_split_whitespace(block)
            coded = chunks.flatten().dictionary_encode()
            distinct = list(map(self.__getitem__, coded.dictionary.to_pylist()))
            packed = pa.array(distinct, pa.large_binary()).take(coded.indices)
            _, ends, numbers = packed.buffers()
            bounds = np.frombuffer(ends, np.int64)[chunks.offsets.to_numpy()] // 4
            yield from np.split(np.frombuffer(numbers, np.int32, bounds[-1]), bounds[1:-1])


@dataclass(frozen=True)
class Tokenised:
    """Texts as arrays of word numbers."""

    texts: list[np.ndarray]
    words: list[str]
    """The word for each number. It may hold words that these texts do not."""

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of texts end to end, with their lengths, so that no copy of them all is made."""
        for start in range(0, len(self.texts), _BLOCK_TEXTS):
            block = self.texts[start : start + _BLOCK_TEXTS]
            yield np.concatenate(block), np.fromiter(map(len, block), dtype=np.int64)

    def counts(self) -> np.ndarray:
        counts = np.zeros(len(self.words), dtype=np.int64)
        for numbers, _ in self.blocks():
            counts += np.bincount(numbers, minlength=len(counts))
        return counts

    def rows_in(self, vocabulary: dict[str, int], start: int = 0) -> np.ndarray:
        """For each word number from `start`, its row in `vocabulary`, or UNKNOWN."""
        rows = map(vocabulary.get, self.words[start:], repeat(UNKNOWN))
        return np.fromiter(rows, dtype=np.int32)

    def commonest(self, size: int, min_count: int) -> dict[str, int]:
        """A vocabulary with the commonest word at row 0."""
        counts = self.counts()
        frequent = np.flatnonzero(counts >= min_count)
        ranked = sorted(
            zip((-counts[frequent]).tolist(), map(self.words.__getitem__, frequent), strict=True)
        )
        return {word: row for row, (_, word) in enumerate(ranked[:size])}

    def sample(self, max_tokens: int | None, seed: int) -> "Tokenised":
        """Random texts with at most `max_tokens` in all: files are often ordered by label."""
        if max_tokens is None or self.size <= max_tokens:
            return self
        chosen = []
        for position in np.random.default_rng(seed).permutation(len(self.texts)):
            chosen.append(self.texts[position][:max_tokens])
            max_tokens -= len(chosen[-1])
            if not max_tokens:
                break
        return Tokenised(chosen, self.words)

    @property
    def size(self) -> int:
        return sum(map(len, self.texts))


def tokenise(texts: Sequence[str]) -> Tokenised:
    lexicon = remember("lexicon", _Lexicon)
    return Tokenised(per_text("words", texts, lexicon.encode), list(lexicon.numbers))
