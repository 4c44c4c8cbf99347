"""Testing whether two sides use something, such as a word or a tag, equally often."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import chi2
from sklearn.feature_extraction import DictVectorizer

from tasklab.evaluation.significance import holm
from tasklab.reports.table import Table
from tasklab.tools.compare.section import Absent
from tasklab.tools.compare.sides import Sides

LEVEL = 0.05
# Below this expected count, the chi-square distribution is no guide.
_LEAST_EXPECTED = 5

Counted = tuple[Mapping[str, int], int]
"""How often a text has each thing, and out of how many."""


def compare_rates(sides: Sides, counted: Sequence[Iterable[Counted]]) -> list[dict[str, Any]]:
    """One test for each thing, the surest difference first.

    Pearson's chi-square takes every word for an independent draw, but a text that uses a word once
    uses it again. So the corrected p-value first divides it by how much more the texts vary than
    such draws would (Rao and Scott, 1981), and then applies Holm's correction.
    """
    texts, sizes = zip(*(pair for side in counted for pair in side), strict=True)
    if not any(texts):
        raise Absent("The texts hold nothing that it counts. It is made for English.")
    vectoriser = DictVectorizer()
    # A side's texts in one group are one cluster.
    clusters = np.concatenate([2 * units + side for side, units in enumerate(sides.units)])
    merge = sparse.csr_array((np.ones(len(texts)), (clusters, np.arange(len(texts)))))
    counts, totals = merge @ sparse.csr_array(vectoriser.fit_transform(texts)), merge @ sizes
    side_of = np.arange(len(totals)) % 2
    found = np.stack([(side_of == side) @ counts for side in (0, 1)])
    words = np.bincount(side_of, totals)
    if not words.all():
        raise Absent("One side has no words.")
    rates, pooled = found / words[:, None], found.sum(axis=0) / words.sum()
    variance = np.maximum(pooled * (1 - pooled), 1e-300)
    statistic = (rates[0] - rates[1]) ** 2 / (variance * (1 / words).sum())
    apart = sum(
        _spread(counts[side_of == side], totals[side_of == side], rates[side]) / words[side] ** 2
        for side in (0, 1)
    )
    # Each side's own spread misses what a small side happens to lack; the pooled one misses that
    # the sides' texts may differ in length. So the larger counts.
    design_effect = np.maximum(
        _spread(counts, totals, pooled) / (words.sum() * variance),
        apart / (variance * (1 / words).sum()),
    ).clip(min=1)
    is_testable = pooled * words.min() / design_effect >= _LEAST_EXPECTED
    clustered = np.where(is_testable, chi2.sf(statistic / design_effect, 1), 1)
    plain = chi2.sf(statistic, 1)
    columns = {
        "name": vectoriser.feature_names_,
        "counts": found.T.astype(int).tolist(),
        "rates": rates.T.tolist(),
        "chi_square": statistic.tolist(),
        "p": plain.tolist(),
        "p_holm": holm(plain.tolist(), len(plain)),
        "design_effect": design_effect.tolist(),
        "p_corrected": holm(clustered.tolist(), len(plain)),
    }
    tests = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return sorted(tests, key=lambda test: (test["p_corrected"], -test["chi_square"]))


def _spread(counts: sparse.csr_array, totals: np.ndarray, rates: np.ndarray) -> Any:
    """For each thing, the sum over clusters of (count - rate * total) squared."""
    return counts.power(2).sum(axis=0) - rates * (2 * totals @ counts - rates * (totals @ totals))


def significant(tests: Sequence[Mapping[str, Any]], key: str = "p_corrected") -> list[Any]:
    return [test for test in tests if test[key] < LEVEL]


def leanings(sides: Sides, tests: Sequence[Mapping[str, Any]]) -> str:
    """Such as ` More in human: a, b. More in machine: c.`"""
    sentences = ""
    for side, name in enumerate(sides.names):
        if more := [t["name"] for t in significant(tests) if np.argmax(t["rates"]) == side]:
            sentences += f" More in {name}: {', '.join(more[:5])}."
    return sentences


def rates_table(sides: Sides, what: str, tests: Sequence[Mapping[str, Any]], title: str) -> Table:
    headers = [what, *(f"{name}, per 1,000" for name in sides.names), "chi-square", "corrected p"]
    rows = [
        [
            test["name"],
            *(f"{1000 * rate:.2f}" for rate in test["rates"]),
            *(f"{test['chi_square']:.1f}", f"{test['p_corrected']:.2g}"),
        ]
        for test in tests
    ]
    return Table(headers, rows, title)
