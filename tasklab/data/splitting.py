"""Stratified samples and partitions of rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tasklab.errors import require


def partition(
    labels: np.ndarray, units: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Give each row a part, keeping units whole and each class close to `shares`."""
    # scikit-learn's StratifiedGroupKFold has no unequal shares, and is slow with 100,000 groups.
    members: dict[int, Counter[int]] = defaultdict(Counter)
    for unit, label in zip(units.tolist(), labels.tolist(), strict=True):
        members[unit][label] += 1
    totals = Counter(labels.tolist())
    shuffled = np.random.default_rng(seed).permutation(list(members)).tolist()
    filled: list[Counter[int]] = [Counter() for _ in shares]
    sizes = [0] * len(shares)
    part_of = {}
    # Large units go first, so that the small ones can even out what is left.
    for unit in sorted(shuffled, key=lambda unit: (-members[unit].total(), min(members[unit]))):
        counts = members[unit]
        _, _, part = min(
            (
                sum(n * filled[part][label] / totals[label] ** 2 for label, n in counts.items())
                / share,
                sizes[part] / share,
                part,
            )
            for part, share in enumerate(shares)
        )
        part_of[unit] = part
        filled[part].update(counts)
        sizes[part] += counts.total()
    return np.array([part_of[unit] for unit in units.tolist()], dtype=np.int64)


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
