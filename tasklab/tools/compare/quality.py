"""The Spontaneous Quality and Reference Test scores of Ogundare and Quiros Araya (2023)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from tasklab.data.names import label_key
from tasklab.data.rows import Row
from tasklab.errors import UserError, require
from tasklab.reports.table import Table
from tasklab.tools.compare.section import Absent, Section, Study

RATINGS = ("accuracy", "clarity", "native_likeness")
COLUMNS = (*RATINGS, "case", "case_pair")
_CASES = ("mainstream", "obscure")


def _rating(row: Row, name: str) -> float:
    written = row.extras.get(name)
    try:
        value = float(str(written).replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        found = "missing" if written is None else repr(written)
        raise UserError(f"{row.where}: {name} must be a rating from 0 to 1, and is {found}.")
    return value


def spontaneous_quality(row: Row, weights: Sequence[float]) -> float:
    return sum(w * _rating(row, name) for w, name in zip(weights, RATINGS, strict=True))


def reference_test(rows: Sequence[Row], weights: Sequence[float]) -> list[float]:
    """For each pair of cases, the geometric mean of the two sides' quality."""
    pairs: dict[str, dict[object, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        case, pair = row.extras.get("case"), row.extras.get("case_pair")
        if case is None and pair is None:
            continue
        require(
            pair is not None and label_key(case) in _CASES,
            f"{row.where}: a row of the Reference Test needs a case_pair, and mainstream or "
            "obscure as its case.",
        )
        pairs[str(label_key(pair))][label_key(case)].append(spontaneous_quality(row, weights))
    for pair, cases in pairs.items():
        require(len(cases) == 2, f"{rows[0].model}: the case_pair {pair!r} has only one case.")
    return [math.sqrt(math.prod(map(fmean, cases.values()))) for cases in pairs.values()]


def measure(study: Study) -> Section:
    rated = defaultdict(list)
    for row in study.corpus:
        if any(row.extras.get(name) is not None for name in RATINGS):
            rated[str(row.model)].append(row)
    if not rated:
        raise Absent(f"No row has ratings in the columns {', '.join(RATINGS)}.")
    writers, findings, table = {}, [], []
    for name, rows in sorted(rated.items()):
        quality = fmean(spontaneous_quality(row, study.options.weights) for row in rows)
        pairs = reference_test(rows, study.options.weights)
        test = fmean(pairs) if pairs else None
        writers[name] = {"rows": len(rows), "sq": quality, "case_pairs": len(pairs), "rt": test}
        shown = "-" if test is None else f"{test:.3f}"
        table.append([name, len(rows), f"{quality:.3f}", len(pairs), shown])
        findings.append(f"{name} {quality:.2f}")
    headers = ["writer", "rated rows", "Spontaneous Quality", "pairs of cases", "Reference Test"]
    return Section(
        [f"Rated quality, out of 1: {', '.join(findings)}."],
        {"weights": dict(zip(RATINGS, study.options.weights, strict=True)), "writers": writers},
        [Table(headers, table, "Means for each writer")],
    )
