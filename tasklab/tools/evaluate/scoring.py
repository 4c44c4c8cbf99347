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
from tasklab.data.task import HUMAN, Task
from tasklab.detectors.base import Detector
from tasklab.evaluation.assessment import Assessment
from tasklab.evaluation.gold import GoldRows
from tasklab.evaluation.tasks import evaluation_of
from tasklab.evaluation.tasks.base import Scores
from tasklab.record.evaluation import FORMAT, Cell
from tasklab.record.run import Run
from tasklab.tools.applying import Notes
from tasklab.tools.evaluate.corpora import Data, Reading
from tasklab.tools.resuming import Progress
from tasklab.tools.unseen import Unseen

# Where leaving out trained rows cuts a side to fewer, and to under a tenth, it is no sample of it.
_FEWEST_LEFT = 10


@dataclass
class _Scored:
    """What is kept of the pieces so far."""

    ids: list[int | str] = field(default_factory=list)
    facts: list[GoldRows] = field(default_factory=list)
    ties: list[np.ndarray] = field(default_factory=list)
    probabilities: list[np.ndarray] = field(default_factory=list)
    outside: Counter[str] = field(default_factory=Counter)
    stress_totals: Counter[str] = field(default_factory=Counter)

    def add(self, rows: list[Row], dataset: Dataset, task: Task, found: dict[str, Any]) -> None:
        self.ids += [row.id for row in rows]
        self.facts.append(GoldRows.of(dataset))
        pairs = zip(rows, column(dataset, "duplicate_key"), strict=True)
        self.ties.append(np.array([hash(row.group or key) for row, key in pairs]))
        self.probabilities.append(task.probabilities_in(found["rows"]))
        self.outside.update(found["outside"])
        self.stress_totals.update(
            {name: value * len(rows) for name, value in found["stress"].items()}
        )

    def joined(self) -> GoldRows:
        """A group, or a text, that is in two pieces joins their units."""
        if len(self.facts) == 1:
            return self.facts[0]
        starts = np.cumsum([0, *(part.units.max() + 1 for part in self.facts)])
        units = np.concatenate(
            [p.units + start for p, start in zip(self.facts, starts, strict=False)]
        )
        ties = starts[-1] + np.unique(np.concatenate(self.ties), return_inverse=True)[1]
        graph = coo_array((np.ones(len(units)), (units, ties)), shape=(ties.max() + 1,) * 2)
        return GoldRows.joined(self.facts, connected_components(graph, directed=False)[1][units])


def score_cell(
    run: Run, data: Data, reading: Reading, data_hash: str
) -> tuple[Cell, Iterator[dict[str, Any]]]:
    task, read_labels = reading
    unseen, scored, notes = Unseen(run.trained_on()), _Scored(), Notes(run)
    progress, given = Progress(run, [data_hash, task.classes]), Counter[int]()
    for piece in data.pieces.labelled(read_labels):
        given.update(row.label for row in piece.rows)
        if rows := unseen.among(
            piece.rows, [(row.slices or {}).get("attack") for row in piece.rows]
        ):
            dataset, is_full = to_dataset(rows), len(piece.rows) >= large.PIECE_ROWS
            with notes.applying():
                work = partial(_predicted, run.detector, dataset, task)
                found = progress.kept([row.text for row in rows], work, is_full=is_full)
            scored.add(rows, dataset, task, found)

    assessed = Assessment(Scores({}), {}, None, {})
    rows_out: Iterator[dict[str, Any]] = iter(())
    if scored.ids:
        facts, probabilities = scored.joined(), np.concatenate(scored.probabilities)
        assessed = assess_on(data.benchmark, evaluation_of(task), facts, probabilities)
        assessed.scores.values |= {k: v / len(scored.ids) for k, v in scored.stress_totals.items()}
        if assessed.confusion is not None:
            _drop_unfounded(assessed, Counter(facts.labels.tolist()), given)
        rows_out = _rows(task, scored.ids, facts, probabilities)
    lines = notes.lines()
    if task != run.record.dataset.evaluation().task:
        lines.append("Scored as binary: a text is flagged if all generators together exceed 0.5.")
    progress.finish()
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
        left_out=given.total() - len(scored.ids),
        outside_scope=dict(scored.outside),
        metrics=assessed.scores.values,
        intervals=assessed.intervals,
        undefined=assessed.scores.undefined,
        confusion=None if assessed.confusion is None else assessed.confusion.tolist(),
        slices=assessed.slices,
        notes=lines,
        finished=datetime.now(UTC).isoformat(timespec="microseconds"),
    ), rows_out


def _drop_unfounded(assessed: Assessment, scored: Counter[int], given: Counter[int]) -> None:
    """With one side alone, only its rate and the accuracy mean something."""
    kept, reason = {"accuracy", "micro_f1", "ece", "brier", "fpr", "recall"}, "only one class"
    is_lopsided = len(scored) == 1
    for rate, side in (("fpr", "human"), ("recall", "machine")):
        left, had = (
            sum(n for label, n in c.items() if (label == HUMAN) == (rate == "fpr"))
            for c in (scored, given)
        )
        if 0 < left < min(_FEWEST_LEFT, had / 10):
            is_lopsided, reason = (
                True,
                f"only {left} of {had:,} {side} rows are new to the detector",
            )
            kept.remove(rate)
    for name in assessed.scores.values.keys() - kept if is_lopsided else ():
        del assessed.scores.values[name]
        assessed.intervals.pop(name, None)
        assessed.scores.undefined[name] = reason


def _predicted(detector: Detector, rows: Dataset, task: Task) -> dict[str, Any]:
    texts = column(rows, "text")
    found = detector.predict_proba(texts)
    if task != detector.task:
        found = np.stack([found[:, HUMAN], detector.task.machine_scores(found)], axis=1)
    return {
        "rows": task.prediction_rows(range(len(texts)), found),
        "outside": detector.scope.count_outside(texts),
        "stress": evaluation_of(task).stress_scores(rows, detector.predict_proba),
    }


def _rows(
    task: Task, ids: list[int | str], facts: GoldRows, probabilities: np.ndarray
) -> Iterator[dict[str, Any]]:
    for start in range(0, len(ids), large.PIECE_ROWS):
        part = slice(start, start + large.PIECE_ROWS)
        for position, row in enumerate(task.prediction_rows(ids[part], probabilities[part]), start):
            known = facts.row(position)
            known["gold"] = known.pop("label")
            yield row | {name: value for name, value in known.items() if name not in row}
