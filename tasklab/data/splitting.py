"""Stratified samples and partitions of rows."""

from collections.abc import Sequence

import numpy as np

from tasklab.errors import require


def partition(
    labels: np.ndarray, units: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Give each row a part, keeping units whole and each class close to `shares`."""
    # scikit-learn's StratifiedGroupKFold has no unequal shares, and is slow with 100,000 groups.
    _, first_rows, unit_of_row, unit_sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    _, classes, totals = np.unique(labels, return_inverse=True, return_counts=True)
    counts = np.zeros((len(unit_sizes), len(totals)), dtype=np.int64)
    np.add.at(counts, (unit_of_row, classes), 1)
    main_class = (counts > 0).argmax(axis=1)
    shuffled = np.random.default_rng(seed).permutation(np.argsort(first_rows))
    # Large units go first, so that the small ones can even out what is left.
    order = shuffled[np.lexsort((main_class[shuffled], -unit_sizes[shuffled]))]

    wanted = np.array(shares)
    filled = np.zeros((len(shares), len(totals)), dtype=np.int64)
    part_of = np.empty(len(unit_sizes), dtype=np.int64)
    for unit in order[unit_sizes[order] > 1]:
        # The part that is emptiest in this unit's classes, or among equals the smallest.
        fullness = (counts[unit] * filled / totals**2).sum(axis=1) / wanted
        part_of[unit] = np.lexsort((filled.sum(axis=1) / wanted, fullness))[0]
        filled[part_of[unit]] += counts[unit]
    for label, total in enumerate(totals):
        # The same rule for all lone rows of a class at once: rank every place that one could take.
        lone = order[(unit_sizes[order] == 1) & (main_class[order] == label)]
        ahead = np.arange(len(lone))
        fullness = (filled[:, [label]] + ahead) / total**2 / wanted[:, None]
        sizes = (filled.sum(axis=1, keepdims=True) + ahead) / wanted[:, None]
        part_of[lone] = np.lexsort((sizes.ravel(), fullness.ravel()))[: len(lone)] // len(lone)
        filled[:, label] += np.bincount(part_of[lone], minlength=len(shares))
    return np.asarray(part_of[unit_of_row])


def hold_out(
    labels: np.ndarray, units: np.ndarray, share: float, seed: int, key: str
) -> tuple[np.ndarray, np.ndarray]:
    """The positions kept and the positions held out. Every class stays among the kept."""
    held = partition(labels, units, (1 - share, share), seed) == 1
    for label in np.setdiff1d(labels, labels[~held]):
        held &= ~np.isin(units, units[labels == label])
    require(
        held.any(),
        f"{key}={share} cannot be split off {len(labels)} rows: each class needs at least two "
        "texts that are neither duplicates nor in one group. Add rows, or raise the limit.",
    )
    return np.flatnonzero(~held), np.flatnonzero(held)


def sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """The positions of a stratified sample, which does not depend on how classes are numbered."""
    order = np.random.default_rng(seed).permutation(len(labels))
    depth = np.empty(len(labels))
    for label in np.unique(labels):
        of_class = labels[order] == label
        depth[of_class] = np.arange(of_class.sum()) / of_class.sum()
    return np.sort(order[np.argsort(depth, kind="stable")[:size]])
