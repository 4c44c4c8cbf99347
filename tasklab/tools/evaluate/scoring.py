"""One detector on one corpus, a piece at a time."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from tasklab.benchmarks.official import assess_on
from tasklab.data import reader
from tasklab.data.labels import Labelled
from tasklab.data.rows import Row
from tasklab.data.task import Task
from tasklab.detectors.base import Detector
from tasklab.evaluation.assessment import Result
from tasklab.evaluation.gold import GoldPieces, GoldRows, Predictions
from tasklab.evaluation.tasks import evaluation_of
from tasklab.record.evaluation import FORMAT, Cell
from tasklab.record.run import Run
from tasklab.tools.applying import Notes, ResumableScoring
from tasklab.tools.evaluate.corpora import NamedCorpus
from tasklab.tools.unseen import Unseen


def score_cell(
    run: Run, data: NamedCorpus, labelled: Labelled, data_hash: str
) -> tuple[Cell, Iterator[dict[str, Any]]]:
    task, own_task = labelled.task, run.record.dataset.evaluation().task
    unseen, scored, notes = Unseen(run.trained_on()), GoldPieces(), Notes(run)
    resumable, probabilities = ResumableScoring(run, [data_hash]), []
    left_out, outside, stress_totals = Counter[int](), Counter[str](), Counter[str]()
    for piece in labelled.pieces():
        rows, sketches = unseen.among(piece)
        left_out += Counter(row.label for row in piece) - Counter(row.label for row in rows)
        if rows:
            with notes.applying():
                work, is_full = (
                    partial(_predicted, run.detector, rows),
                    len(piece) >= reader.PIECE_ROWS,
                )
                output = resumable.scored([row.text for row in rows], work, is_full=is_full)
            scored.add(rows, sketches)
            probabilities.append(own_task.probabilities_in(output["rows"]))
            outside.update(output["outside"])
            stress_totals.update({k: value * len(rows) for k, value in output["stress"].items()})

    result = Result()
    rows_out: Iterator[dict[str, Any]] = iter(())
    if scored.ids:
        gold, read = scored.joined(), Predictions.of if task == own_task else Predictions.binary
        predicted = read(own_task, np.concatenate(probabilities))
        result = assess_on(data.benchmark, task, gold, predicted, list(left_out.elements()))
        result.metrics |= {name: total / len(scored.ids) for name, total in stress_totals.items()}
        rows_out = _rows(task, scored.ids, gold, predicted)
    lines = notes.lines()
    if task != own_task:
        lines.append("Scored as binary: a text is flagged if its likeliest class is a generator.")
    resumable.finish()
    return Cell(
        format=FORMAT,
        run=run.path.name,
        run_path=str(run.path),
        run_hash=run.record.hash,
        data=data.name,
        origin=data.origin,
        data_hash=data_hash,
        benchmark=data.benchmark,
        labels_read=labelled.reading,
        task=task.kind,
        classes=list(task.classes),
        rows=len(scored.ids),
        left_out=left_out.total(),
        outside_scope=dict(outside),
        metrics=result.metrics,
        intervals=result.intervals,
        undefined=result.undefined,
        confusion=None if result.confusion is None else result.confusion.tolist(),
        slices=result.slices,
        notes=lines,
        finished=datetime.now(UTC).isoformat(timespec="microseconds"),
    ), rows_out


def _predicted(detector: Detector, rows: list[Row]) -> dict[str, Any]:
    task, texts = detector.task, [row.text for row in rows]
    truth = np.array([row.label for row in rows])
    return {
        "rows": task.prediction_rows(range(len(texts)), detector.predict_proba(texts)),
        "outside": detector.scope.count_outside(texts),
        "stress": evaluation_of(task).stress_scores(texts, truth, detector.predict_proba),
    }


def _rows(
    task: Task, ids: list[int | str], gold: GoldRows, predicted: Predictions
) -> Iterator[dict[str, Any]]:
    for start in range(0, len(ids), reader.PIECE_ROWS):
        part = slice(start, start + reader.PIECE_ROWS)
        for position, row in enumerate(predicted[part].rows(task, ids[part]), start):
            known = gold.row(position)
            known["gold"] = known.pop("label")
            yield row | {name: value for name, value in known.items() if name not in row}
