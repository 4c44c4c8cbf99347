"""One detector on one corpus, a piece at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tasklab.benchmarks.official import assess_on
from tasklab.data import large
from tasklab.data.rows import Dataset, Row, column, to_dataset
from tasklab.data.task import Task
from tasklab.detectors.base import Detector
from tasklab.evaluation.assessment import Result
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.evaluation.tasks import evaluation_of
from tasklab.record.evaluation import FORMAT, Cell
from tasklab.record.run import Run
from tasklab.tools.applying import Notes, ResumableScoring
from tasklab.tools.evaluate.corpora import Data, Reading
from tasklab.tools.unseen import Unseen


@dataclass
class _Scored:
    """What scoring needs of the pieces so far."""

    ids: list[int | str] = field(default_factory=list)
    gold: list[GoldRows] = field(default_factory=list)
    ties: list[np.ndarray] = field(default_factory=list)
    probabilities: list[np.ndarray] = field(default_factory=list)
    outside: Counter[str] = field(default_factory=Counter)
    stress_totals: Counter[str] = field(default_factory=Counter)

    def add(self, rows: list[Row], dataset: Dataset, task: Task, output: dict[str, Any]) -> None:
        self.ids += [row.id for row in rows]
        self.gold.append(GoldRows.of(dataset))
        pairs = zip(rows, column(dataset, "duplicate_key"), strict=True)
        self.ties.append(np.array([hash(row.group or key) for row, key in pairs]))
        self.probabilities.append(task.probabilities_in(output["rows"]))
        self.outside.update(output["outside"])
        self.stress_totals.update(
            {name: value * len(rows) for name, value in output["stress"].items()}
        )

    def joined(self) -> GoldRows:
        """A group, or a text, that is in two pieces joins their units."""
        if len(self.gold) == 1:
            return self.gold[0]
        starts = np.cumsum([0, *(part.units.max() + 1 for part in self.gold)])
        units = np.concatenate(
            [p.units + start for p, start in zip(self.gold, starts, strict=False)]
        )
        ties = starts[-1] + np.unique(np.concatenate(self.ties), return_inverse=True)[1]
        graph = coo_array((np.ones(len(units)), (units, ties)), shape=(ties.max() + 1,) * 2)
        return GoldRows.joined(self.gold, connected_components(graph, directed=False)[1][units])


def score_cell(
    run: Run, data: Data, reading: Reading, data_hash: str
) -> tuple[Cell, Iterator[dict[str, Any]]]:
    task, read_labels = reading
    own_task = run.record.dataset.evaluation().task
    unseen, scored, notes = Unseen(run.trained_on()), _Scored(), Notes(run)
    resumable, left_out = ResumableScoring(run, [data_hash]), Counter[int]()
    for piece in data.pieces.labelled(read_labels):
        rows = unseen.among(piece.rows, [(row.slices or {}).get("attack") for row in piece.rows])
        left_out += Counter(row.label for row in piece.rows) - Counter(row.label for row in rows)
        if rows:
            dataset, is_full = to_dataset(rows), len(piece.rows) >= large.PIECE_ROWS
            with notes.applying():
                work = partial(_predicted, run.detector, dataset)
                output = resumable.scored([row.text for row in rows], work, is_full=is_full)
            scored.add(rows, dataset, own_task, output)

    result = Result()
    rows_out: Iterator[dict[str, Any]] = iter(())
    if scored.ids:
        gold, read = scored.joined(), Predictions.of if task == own_task else Predictions.binary
        predicted = read(own_task, np.concatenate(scored.probabilities))
        result = assess_on(data.benchmark, task, gold, predicted, list(left_out.elements()))
        result.metrics |= {k: v / len(scored.ids) for k, v in scored.stress_totals.items()}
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
        labels_read=piece.reading,
        task=task.kind,
        classes=list(task.classes),
        rows=len(scored.ids),
        left_out=left_out.total(),
        outside_scope=dict(scored.outside),
        metrics=result.metrics,
        intervals=result.intervals,
        undefined=result.undefined,
        confusion=None if result.confusion is None else result.confusion.tolist(),
        slices=result.slices,
        notes=lines,
        finished=datetime.now(UTC).isoformat(timespec="microseconds"),
    ), rows_out


def _predicted(detector: Detector, rows: Dataset) -> dict[str, Any]:
    task, texts = detector.task, column(rows, "text")
    return {
        "rows": task.prediction_rows(range(len(texts)), detector.predict_proba(texts)),
        "outside": detector.scope.count_outside(texts),
        "stress": evaluation_of(task).stress_scores(rows, detector.predict_proba),
    }


def _rows(
    task: Task, ids: list[int | str], gold: GoldRows, predicted: Predictions
) -> Iterator[dict[str, Any]]:
    for start in range(0, len(ids), large.PIECE_ROWS):
        part = slice(start, start + large.PIECE_ROWS)
        for position, row in enumerate(predicted[part].rows(task, ids[part]), start):
            known = gold.row(position)
            known["gold"] = known.pop("label")
            yield row | {name: value for name, value in known.items() if name not in row}
