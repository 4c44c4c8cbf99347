"""Counting the terms of each text once, however many folds ask."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse

from tasklab.util.console import progress
from tasklab.util.memo import per_text


class TermCounter:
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
        matrix = self._matrix(texts).astype(np.float64)
        matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
        return matrix[:, columns].sorted_indices()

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
