"""Fitting the GloVe objective: sum of f(X_ij) (w_i . c_j + b_i + b'_j - ln X_ij)^2.

Every step uses all co-occurrences at once, as three sparse matrix products. That is far quicker in
Python than the original's pair-by-pair updates, and it is deterministic.
"""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from tasklab.context import current
from tasklab.features.tokenising import UNKNOWN
from tasklab.features.word_vectors import weighted_sums
from tasklab.util.console import progress

_WEIGHT_EXPONENT = 0.75


def cooccurrences(sequences: Sequence[np.ndarray], size: int, window: int) -> sparse.csr_array:
    """Symmetric counts, in which two words d apart in one text add 1/d."""
    gap = np.full(window, UNKNOWN, dtype=np.int32)
    stream = np.concatenate([piece for sequence in sequences for piece in (sequence, gap)])
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for distance in range(1, window + 1):
        left, right = stream[:-distance], stream[distance:]
        both = (left != UNKNOWN) & (right != UNKNOWN)
        ones = np.ones(both.sum(), dtype=np.float32)
        counts += sparse.csr_array((ones, (left[both], right[both])), (size, size)) / distance
    counts = (counts + counts.T).astype(np.float32).tocsr()
    counts.sort_indices()
    return counts


class Objective:
    """The loss and its gradients. A table's last column is its bias."""

    def __init__(self, counts: sparse.csr_array, x_max: float) -> None:
        self._starts = torch.from_numpy(counts.indptr).long()
        self._columns = torch.from_numpy(counts.indices).long()
        values = torch.from_numpy(counts.data)
        self._weights = (values / x_max).clamp(max=1) ** _WEIGHT_EXPONENT
        with warnings.catch_warnings(action="ignore"):  # torch announces that CSR is in beta.
            self._targets = torch.sparse_csr_tensor(
                self._starts, self._columns, values.log(), counts.shape, check_invariants=False
            )
        # The pattern is symmetric, so transposing only reorders the values.
        self._transposed = torch.argsort(self._columns, stable=True)

    def __call__(self, words: Tensor, contexts: Tensor) -> tuple[float, Tensor, Tensor]:
        ones = torch.ones(len(words), 1)
        word_terms = torch.cat([words[:, :-1], ones], dim=1)
        context_terms = torch.cat([contexts[:, :-1], ones], dim=1)
        left = torch.cat([words, ones], dim=1)
        right = torch.cat([context_terms, contexts[:, -1:]], dim=1)
        errors = torch.sparse.sampled_addmm(self._targets, left, right.T, beta=-1).values()
        weighted = self._weights * errors
        spread = partial(weighted_sums, self._columns, self._starts)
        of_contexts = spread(2 * weighted[self._transposed], word_terms)
        return float(weighted @ errors), spread(2 * weighted, context_terms), of_contexts


def train_glove(
    sequences: Sequence[np.ndarray],
    size: int,
    seed: int,
    dim: int,
    window: int,
    x_max: float,
    steps: int,
    learning_rate: float,
) -> np.ndarray:
    """A vector for each of `size` words: its word and context vectors added, as in the paper."""
    objective = Objective(cooccurrences(sequences, size, window), x_max)
    generator = torch.Generator().manual_seed(seed)
    words, contexts = (torch.rand(2, size, dim + 1, generator=generator) - 0.5) / dim
    optimiser = torch.optim.Adam([words, contexts], lr=learning_rate, betas=(0.8, 0.9), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.1, steps)
    for _ in progress(range(steps), desc=f"{current().stage}: GloVe", unit=" steps"):
        _, words.grad, contexts.grad = objective(words, contexts)
        optimiser.step()
        schedule.step()
    return np.asarray((words + contexts)[:, :-1].numpy())
