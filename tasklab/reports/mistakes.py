"""Error analysis: the results on one split or corpus by slice, and the texts that are got wrong."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any

import numpy as np

from tasklab.data.formats.records import column_name
from tasklab.data.task import HUMAN
from tasklab.errors import require, suggestion
from tasklab.evaluation.assessment import assess, slices_of
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.metrics import TARGET_FPRS
from tasklab.evaluation.significance import StoredRows
from tasklab.reports.results import Results, Scoring, scores_of
from tasklab.reports.systems import full_labels
from tasklab.reports.table import Table

_SLICE_NAMES = {"model": "generator", "domain": "source", "words": "length"}
_NOT_SLICES = {"id", "label", "label_name", "gold", "unit", "words", "fold"}
_OF_BOTH_SIDES = ("auroc", *TARGET_FPRS)
_EXCERPT_CHARACTERS = 60


def by_slice(results: Results, asked: str, intervals: list[str]) -> Results:
    """With a slice as `data`. One without human rows is ranked against all human rows."""
    sliced = Results()
    for scoring, (first, *_) in results.by("scoring").items():
        stored, task = scoring.rows(), scoring.evaluation.task
        is_human = (stored["gold"] == HUMAN) & task.is_binary
        for name, rows in _slices(stored, asked, is_human).items():
            own = _part(scoring, stored, rows)
            is_one_sided = is_human.any() and not is_human[rows].any()
            with_humans = np.union1d(rows, np.flatnonzero(is_human))
            ranked = _part(scoring, stored, with_humans) if is_one_sided else own
            for part in dict.fromkeys([own, ranked]):
                one = part.rows()
                gold = GoldRows(one["gold"], one["unit"])
                result = assess(task, gold, one.predictions(), intervals=intervals)
                keys = first.detector, first.seed, name, part
                scores = scores_of(keys, result.metrics, result.intervals)
                sliced += (s for s in scores if part is (own, ranked)[s.metric in _OF_BOTH_SIDES])
    return sliced


def _part(scoring: Scoring, stored: StoredRows, rows: np.ndarray) -> Scoring:
    return Scoring(
        scoring.evaluation, lambda: [dict(stored.rows[n]) for n in rows], scoring.left_out
    )


def _slices(stored: StoredRows, asked: str, is_human: np.ndarray) -> dict[str, np.ndarray]:
    kind = _SLICE_NAMES.get(column_name(asked), column_name(asked))
    known = {key for row in stored.rows for key, value in row.items() if isinstance(value, str)}
    known = known - _NOT_SLICES | ({"length"} if "words" in stored.rows[0] else set())
    require(
        kind in known,
        f"--by {asked}: these rows have only {', '.join(sorted(known)) or 'ids and labels'}."
        f"{suggestion(kind, sorted(known))} `evaluate --by COLUMN` keeps another column.",
    )
    values = [row.get(kind) for row in stored.rows]
    if kind == "generator":
        values = [
            "human" if human else value for human, value in zip(is_human, values, strict=True)
        ]
    words = stored["words"] if kind == "length" else np.empty(0, int)
    gold = GoldRows(stored["gold"], stored["unit"], words, {kind: values})
    return {name: rows for _, name, rows in slices_of(gold)}


def mistakes(data: str, results: Results, texts: Mapping[str, str]) -> Table:
    """The most errors first; among equals, the text that ranks furthest on the wrong side."""
    labels, names = full_labels(results.distinct("detector")), []
    records: dict[str, dict[str, Any]] = {}
    cells: dict[tuple[str, str], str] = {}
    misranked: dict[str, float] = {}
    for scoring, (first, *_) in results.by("scoring").items():
        seed = f", seed {first.seed}" if first.detector.runs[1:] else ""
        names.append(name := labels[first.detector] + seed)
        stored, task, metric = scoring.rows(), scoring.evaluation.task, scoring.evaluation.headline
        predicted, gold = stored.predictions(), stored["gold"]
        errors = np.zeros(len(gold), int)
        if predicted.labels is not None and metric.of_rows:
            errors += metric.of_rows(gold, predicted.labels)
            errors = 1 - errors if metric.sign > 0 else errors
        ranks = np.argsort(np.argsort(np.asarray(predicted.scores), kind="stable")) / len(gold)
        ranks = np.where(gold == HUMAN, ranks, 1 - ranks)
        for row, error, rank in zip(stored.rows, errors.tolist(), ranks.tolist(), strict=True):
            key = str(row["id"])
            # A boundary has no name.
            true = task.classes[row["gold"]] if "label_name" in row else row["gold"]
            label = row.get("label_name", row["label"])
            known = {column: row.get(column) for column in ("generator", "source", "words")}
            start = {"data": data, "id": row["id"], "gold": true, **known, "errors": 0}
            record = records.setdefault(key, start)
            record["errors"] += error
            record |= {f"{name}: score": row["score"], f"{name}: label": label}
            misranked[key] = misranked.get(key, 0) + rank
            mark = "" if not error else "*" if task.is_binary else f"* ({label})"
            cells[key, name] = f"{row['score']:.3g}{mark}"
    wrong = [key for key, record in records.items() if record["errors"]]
    wrong.sort(key=lambda key: (-records[key]["errors"], -misranked[key]))
    headers = ("id", "gold", "generator", "source", "words", "errors")
    columns = [
        (h, ["" if records[k][h] is None else str(records[k][h]) for k in wrong]) for h in headers
    ]
    columns += [(name, [cells.get((key, name), "") for key in wrong]) for name in names]
    columns += [("text", [shorten(texts.get(key, "")[:999], _EXCERPT_CHARACTERS) for key in wrong])]
    legend = f"{len(wrong):,} of {len(records):,} texts, hardest first, with each detector's score."
    legend += " * marks a wrong label. A detector without a threshold has no labels."
    listed = [records[key] | ({"text": texts[key]} if key in texts else {}) for key in wrong]
    return Table.of_columns(columns, f"Errors on {data}", [legend], records=listed)
