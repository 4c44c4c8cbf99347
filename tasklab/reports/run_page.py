"""report.html: one run on one page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.metrics import roc_curve

from tasklab.data.rows import column, ids_of, numbers, take
from tasklab.data.task import HUMAN, Task
from tasklab.evaluation.headline import ACCURACY
from tasklab.record.identity import flat_settings
from tasklab.reports import summary
from tasklab.reports.pages import render_page

if TYPE_CHECKING:
    from datasets import Dataset

_MISTAKES = 5
_EXCERPT_CHARACTERS = 500
_CALIBRATION_BINS = 10
# Finer than a pixel of the plot, so thinning the ROC curve to this grid cannot be seen.
_ROC_DECIMALS = 3

Point = tuple[float, float]


def render_report(
    result: Mapping[str, Any], task: Task, labelled: Mapping[str, tuple[Dataset, np.ndarray]]
) -> str:
    truths = {split: numbers(rows, "label") for split, (rows, _) in labelled.items()}
    shared = {
        "result": result,
        "setup": summary.setup_lines(result),
        "scores": summary.score_table(result),
        "remarks": summary.remarks(result),
        "settings": flat_settings(result),
    }
    if task.is_boundary:
        misses = {split: worst_misses(task, *pair) for split, pair in labelled.items()}
        return render_page("boundary_report.html", **shared, misses=misses)
    return render_page(
        "class_report.html",
        **shared,
        is_binary=task.is_binary,
        roc={split: roc(task, truths[split], p) for split, (_, p) in labelled.items()},
        calibration={s: calibration(task, truths[s], p) for s, (_, p) in labelled.items()},
        mistakes={split: mistakes(task, *pair) for split, pair in labelled.items()},
        percent=summary.percent,
        with_interval=ACCURACY.with_interval,
    )


def roc(task: Task, truth: np.ndarray, probabilities: np.ndarray) -> list[Point]:
    """Any machine against human. Empty unless both occur."""
    is_machine = truth != HUMAN
    if is_machine.all() or not is_machine.any():
        return []
    fpr, recall, _ = roc_curve(is_machine, task.machine_scores(probabilities))
    points = np.stack([fpr, recall], axis=1).round(_ROC_DECIMALS)
    return list(dict.fromkeys(map(tuple, points.tolist())))


def calibration(
    task: Task, truth: np.ndarray, probabilities: np.ndarray
) -> list[tuple[float, float, int]]:
    """For each band of the score: its mean, the share that is machine, and the rows in it."""
    scores = task.machine_scores(probabilities)
    bands = (scores * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    members = [bands == band for band in np.unique(bands)]
    return [(scores[m].mean(), (truth[m] != HUMAN).mean(), int(m.sum())) for m in members]


def mistakes(task: Task, rows: Dataset, probabilities: np.ndarray) -> list[dict[str, Any]]:
    """The most confident mistakes: on human texts first, since those are accusations."""
    truth, predicted = numbers(rows, "label"), task.decode(probabilities)
    confidence = probabilities.max(axis=1)
    wrong = np.flatnonzero(truth != predicted)
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    is_human = truth[wrong] == HUMAN
    worst = np.concatenate([wrong[is_human][:_MISTAKES], wrong[~is_human][:_MISTAKES]])
    if not len(worst):
        return []
    shown = take(rows, worst)
    return [
        {
            "id": row_id,
            "true": task.classes[truth[position]],
            "predicted": task.classes[predicted[position]],
            "confidence": confidence[position],
            "text": text[:_EXCERPT_CHARACTERS].strip()
            + "\u2026" * (len(text) > _EXCERPT_CHARACTERS),
        }
        for position, row_id, text in zip(worst, ids_of(shown), column(shown, "text"), strict=True)
    ]


def worst_misses(task: Task, rows: Dataset, probabilities: np.ndarray) -> list[dict[str, Any]]:
    """The largest errors, each with the words around the true boundary."""
    truth, predicted = numbers(rows, "label"), task.decode(probabilities)
    errors = np.abs(truth - predicted)
    worst = np.argsort(-errors, kind="stable")[: min(_MISTAKES, np.count_nonzero(errors))]
    ids, texts = ids_of(rows), column(rows, "text")
    return [
        {
            "id": ids[row],
            "true": truth[row],
            "predicted": predicted[row],
            "human": " ".join(texts[row].split(" ")[: truth[row]])[-_EXCERPT_CHARACTERS // 2 :],
            "machine": " ".join(texts[row].split(" ")[truth[row] :])[: _EXCERPT_CHARACTERS // 2],
        }
        for row in worst
    ]
