"""Splitting texts into words or terms once, so that every fold works on arrays of numbers."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from scipy import sparse

from tasklab.context import memoised
from tasklab.util.console import progress
from tasklab.util.texts import per_text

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
        ranked = sorted((-int(counts[number]), self.words[number]) for number in frequent)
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
    lexicon = memoised("lexicon", _Lexicon)
    return Tokenised(per_text("words", texts, lexicon.encode), list(lexicon.numbers))


class TermCounter:
    """Counts the terms of each text once, however many folds ask."""

    def __init__(self, analyse: Callable[[str], list[str]]) -> None:
        self._analyse = analyse
        # In the order first met, so no result may depend on these numbers.
        self._numbers: dict[str, int] = {}

    def commonest(self, texts: Sequence[str], limit: int, min_texts: int = 1) -> dict[str, int]:
        """The terms that occur in most texts, in that order, with the number of texts."""
        texts_with = np.bincount(self._matrix(texts).indices)
        floor = np.partition(texts_with, -limit)[-limit] if len(texts_with) > limit else 0
        common = np.flatnonzero(texts_with >= max(floor, min_texts))
        terms = list(self._numbers)
        ranked = sorted((-int(texts_with[number]), terms[number]) for number in common)
        return {term: -count for count, term in ranked[:limit]}

    def counts(self, texts: Sequence[str], terms: Sequence[str]) -> sparse.csr_array:
        columns = self._numbered(terms)
        return self._matrix(texts)[:, columns].sorted_indices()

    def shares(self, texts: Sequence[str], terms: Sequence[str]) -> sparse.csr_array:
        """Each count divided by the number of all terms in its text."""
        columns = self._numbered(terms)
        matrix = self._matrix(texts)
        shares = matrix[:, columns].sorted_indices().astype(np.float64)
        shares.data /= np.repeat(matrix.sum(axis=1), np.diff(shares.indptr))
        return shares

    def _numbered(self, terms: Sequence[str]) -> list[int]:
        numbers = self._numbers
        return [numbers.setdefault(term, len(numbers)) for term in terms]

    def _matrix(self, texts: Sequence[str]) -> sparse.csr_array:
        rows = per_text(self, texts, self._rows)
        terms, counts = np.concatenate(rows, axis=1)
        # liblinear and XGBoost take only 32-bit indices.
        bounds = np.cumsum([0, *(row.shape[1] for row in rows)], dtype=np.int32)
        return sparse.csr_array((counts, terms, bounds), (len(rows), len(self._numbers)))

    def _rows(self, texts: list[str]) -> Iterator[np.ndarray]:
        for text in progress(texts, desc="Counting", unit=" texts"):
            counts = Counter(self._analyse(text))
            yield np.array([self._numbered(list(counts)), list(counts.values())], dtype=np.int32)
