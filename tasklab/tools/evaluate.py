"""Detectors on corpora, without training. Each result is recorded, and not redone."""

import json
import os
import re
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, count
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.benchmarks import assess_on, benchmark_of
from tasklab.benchmarks.semeval.dataset import TRACKS
from tasklab.data import reader
from tasklab.data.formats.parsers import is_on_disk
from tasklab.data.labels import (
    Human,
    Labelled,
    are_word_positions,
    names_classes,
    read_labels,
    require_labels,
)
from tasklab.data.reader import Columns, RowFile
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, BOUNDARY, Task
from tasklab.detectors.base import current_code
from tasklab.errors import Damaged, UserError, require
from tasklab.evaluation.assessment import Result
from tasklab.evaluation.gold import GoldPieces, GoldRows, Predictions, count_marked
from tasklab.evaluation.tasks import evaluation_of
from tasklab.models.hardware import describe_hardware, versions
from tasklab.record.evaluation import EVALUATIONS, FORMAT, Evaluated, EvaluationRecord, now
from tasklab.reports.summary import NOT_OFFICIAL
from tasklab.reports.systems import grouped
from tasklab.reports.table import as_terminal
from tasklab.reports.views import evaluation_table
from tasklab.tools import argument, option
from tasklab.tools.corpora import NamedCorpus, find_corpora, open_corpora
from tasklab.tools.detector import NamedDetector
from tasklab.tools.export import entry_of_evaluation
from tasklab.tools.naming import DETECTOR, Named, Thresholds, Trust, open_detectors
from tasklab.tools.score_file import ScoreFile
from tasklab.util.console import printable, say
from tasklab.util.hashing import digest, rows_digest, text_key

_DETECTORS = f"{DETECTOR}; a folder of runs; or a file of scores. NAME= in front names its row"
_DATA = "a file, a folder, NAME=FILE, or a benchmark's split such as mage:test"


@dataclass(kw_only=True)
class Evaluate:
    runs: list[Named] | Mapping[str, Named] = argument("DETECTOR", _DETECTORS, nargs="+")
    on: list[str] | Mapping[str, str] = option(
        _DATA, nargs="+", action="extend", required=True, metavar="DATA"
    )
    dir: Path | None = option(
        "the folder with a benchmark's files; default: download them", None, metavar="DIR"
    )
    by: Sequence[str] = option("also slice by this column", (), action="append", metavar="COLUMN")
    json: bool = option("print a list of run, data and metrics", False)
    force: bool = option("score again, even if the result is stored", False)
    results_dir: Path | None = option(
        "where to store the evaluations; default: beside the runs", None, metavar="DIR"
    )
    project: str = option("the W&B project; default: tasklab", "tasklab")
    threshold: Thresholds = ()
    trust: Trust = ()
    human: Human = None
    binary: bool = False
    boundary: bool = option("the labels are positions of words, as in subtask C", False)
    column: Columns = ()

    def main(self) -> None:
        pairs = self()
        runs, done = [one.run for one, _ in pairs if one.run], [one for _, one in pairs]
        if self.json:
            keys = ("run", "data", "metrics")
            print(json.dumps([{k: getattr(e.record, k) for k in keys} for e in done], indent=1))
        else:
            runs = list({run.record.hash: run for run in runs}.values())
            by_data = grouped(done, lambda one: one.record.data).values()
            print(as_terminal([evaluation_table(runs, own) for own in by_data]), end="")
        for one in done:
            with suppress(UserError):
                entry_of_evaluation(one)  # It refuses whatever `export` would.
                folder = shlex.quote(os.path.relpath(one.path))
                say(printable(f"To submit: tasklab export {folder}"))
        self.log()

    def __call__(self) -> list[tuple[NamedDetector, Evaluated]]:
        self._new: list[tuple[NamedDetector, Evaluated]] = []
        # All labels are read first, so that a mistake in the last file costs no scoring.
        return [(pair[0], self._evaluated(*pair)) for pair in list(self._pairs())]

    def log(self) -> None:
        """To W&B, those that were not recorded already."""
        from tasklab.experiment.tracking import Tracker, Tracking

        if new := [(one.title, one.training_data, done.record) for one, done in self._new]:
            Tracker(
                Tracking(project=self.project), self._new[0][1].path.parents[1]
            ).log_evaluations(new)

    def _pairs(self) -> Iterator[tuple[NamedDetector, NamedCorpus, Labelled]]:
        """A corpus need suit only one kind of task, and a file of scores only one corpus."""
        places = find_corpora(self.on, self.dir)
        self._detectors = detectors = open_detectors(self.runs, self.trust, self.threshold)
        require(detectors and self.on, "Name at least one detector and one corpus.")
        corpora = open_corpora(places, self.column, self.by)
        scored_by = {id(d): _scored_by(d, corpora) for d in detectors if isinstance(d, ScoreFile)}
        for data in corpora:
            is_boundary = not self._suits(data.file, BINARY)
            able = [one.for_boundaries() if is_boundary else one for one in detectors]
            suited = [one for one in able if self._suits(data.file, one.task)] or detectors
            if len(suited) < len(detectors):
                say(printable(f"{data.name} is left out for runs of the other kind of task."))
            scoring = [one for one in suited if scored_by.get(id(one), data) is data]
            # Tables know a detector that no run made only by its name.
            for title, times in Counter(one.title for one in scoring if one.outside).items():
                require(times == 1, f"Two detectors are called {title}. Name each: NAME=DETECTOR.")
            for detector in scoring:
                data.digest(labelled := self._labelled(data, detector, corpora))
                yield detector, data, labelled

    def _suits(self, file: RowFile, task: Task) -> bool:
        """Whether its labels may be of the task's kind: classes, or positions of words."""
        are_positions = self.boundary or (self.human is None and are_word_positions(file.keys))
        return are_positions in (None, task == BOUNDARY)

    def _labelled(
        self, data: NamedCorpus, detector: NamedDetector, corpora: list[NamedCorpus]
    ) -> Labelled:
        """A detector that names generators is scored as binary where the labels name others."""
        file, task = data.file, detector.task
        if data.leaderboard and not file.keys:
            return Labelled(file, BINARY if self.binary and task != BOUNDARY else task, {})
        require_labels(file)
        if task == BOUNDARY:
            whole = f"{file.name} labels whole texts, and this detector finds boundaries."
            require(self._suits(file, task), whole)
        else:
            require(not self.boundary, f"{detector.title} labels whole texts, and no boundary.")
        binary = task != BOUNDARY and (
            self.binary or task.is_binary or not names_classes(file, task, detector.label_map)
        )
        beside = [other.file for other in corpora if other is not data]
        return read_labels(
            [file], task, self.human, binary=binary, trained_as=detector.label_map, beside=beside
        )[0]

    def _evaluated(
        self, detector: NamedDetector, data: NamedCorpus, labelled: Labelled
    ) -> Evaluated:
        identity = [*detector.version, data.name, data.digest(labelled), labelled.task.classes]
        identity += [data.leaderboard] if data.leaderboard else []
        whose = detector.run.record.name if detector.run else _readable(detector.title)
        name = f"{whose}-on-{_readable(data.name)}-{digest([identity, current_code()])[:12]}"
        # A detector that no run made joins the runs that were named with it.
        runs = (one.run for one in [detector, *self._detectors] if one.run)
        beside = (run.path.parents[1] for run in runs if run.path.parent.name == "runs")
        path = (self.results_dir or next(beside, Path("results"))) / EVALUATIONS / name
        title = detector.title if detector.is_renamed else ""
        if path.exists() and not self.force:
            with suppress(Damaged):
                return Evaluated.open(path).renewed(title)
        trained_on = f" ({detector.training_data})" if detector.run else ""
        say(printable(f"Scoring {data.name} with {detector.title}{trained_on}"))
        if self.force:
            detector.start_afresh()
        stored, rows = _score(detector, data, labelled)
        stored.title = title
        self._new.append((detector, evaluated := Evaluated.write(path, stored, rows)))
        return evaluated


def _readable(name: str) -> str:
    return re.sub(r"[^a-z0-9_.-]+", "_", name.lower()).lstrip(".")[:60]


def _scored_by(file: ScoreFile, corpora: Sequence[NamedCorpus]) -> NamedCorpus:
    faults = [file.mismatch(data.file, needs_all=True) for data in corpora]
    matching = [data for data, fault in zip(corpora, faults, strict=True) if not fault]
    told = "; ".join(f"{data.name}: {fault}" for data, fault in zip(corpora, faults, strict=True))
    require(matching, f"The ids of {file.file.name} are not those of {told}. Score each row once.")
    require(
        len(matching) == 1,
        f"The ids of {file.file.name} fit {' and '.join(data.name for data in matching)}. "
        "Evaluate it on its own corpus alone.",
    )
    return matching[0]


def _score(
    detector: NamedDetector, data: NamedCorpus, labelled: Labelled
) -> tuple[EvaluationRecord, Iterator[dict[str, Any]]]:
    """One detector on one corpus, a piece at a time."""
    task, data_hash, started = labelled.task, data.digest(labelled), time.perf_counter()
    scored, ids, is_scored, outputs = GoldPieces(), list[int | str](), list[bool](), []
    left_out, outside, stress_totals = Counter[int](), Counter[str](), Counter[str]()
    marks_words, word_counts = detector.finds_passages and data.has_spans(), []
    for piece, new, sketches in detector.unseen(labelled.pieces):
        left_out += Counter(row.label for row in piece) - Counter(row.label for row in new)
        counted = {row.id for row in new if labelled.positions}
        if counted:
            scored.add(new, sketches)
        # A submission needs every row, though those that were trained on count in no metric.
        if rows := piece if data.leaderboard else new:
            ids += [row.id for row in rows]
            is_scored += (counts := [row.id in counted for row in rows])
            work = partial(_predicted, detector, rows, counts, marks_words=marks_words)
            texts = [row.text for row in rows]
            is_full = len(piece) >= reader.PIECE_ROWS
            output = detector.score_piece(work, texts, data_hash, len(ids), is_full=is_full)
            outputs.append(detector.output.probabilities_in(output["rows"]))
            word_counts += output["word_counts"]
            outside.update(output["outside"])
            stress_totals.update({k: value * len(counted) for k, value in output["stress"].items()})

    result, notes, name = Result(), detector.finish(), data.file.name
    predicted = Predictions.of(detector.output, np.concatenate(outputs or [detector.task.blank(0)]))
    predicted = replace(predicted, word_counts=np.array(word_counts) if word_counts else None)
    if detector.run and not detector.scorer().gives_probabilities():
        predicted = replace(predicted, probabilities=None)
    gold = scored.joined() if scored.ids else None
    if task != detector.task:
        notes.append("Scored as binary: a text is flagged if its likeliest class is a generator.")
        predicted = predicted.binary()
    if gold:
        unscored = list(left_out.elements())
        result = assess_on(
            benchmark_of(data.file), task, gold, predicted[np.array(is_scored)], unscored
        )
        result.metrics |= {key: total / len(scored.ids) for key, total in stress_totals.items()}
    if detector.outside and result.intervals.get("auroc", [1, 1])[1] < 0.5:
        notes.append(
            "Human texts score higher than machine texts. If its scale runs that way, negate the "
            "scores: tasklab takes higher for machine, and has flipped nothing."
        )
    if detector.outside and predicted.labels is None:
        notes.append("With no threshold there is no accuracy. Set one with --threshold.")
    track = TRACKS.get(data.name.partition(":")[0])
    if track and len(scored.ids) + left_out.total() not in track.official_rows and gold:
        notes.append(NOT_OFFICIAL)
    if (track or task == BOUNDARY) and detector.run and detector.run.is_shipped:
        notes.append("It learnt from outside data, which Task 8's rules forbid its entries.")
    run, every = detector.run, [] if data.file.streamed else labelled.rows
    columns = [r.id for r in every], [text_key(r.text) for r in every], [r.label for r in every]
    return EvaluationRecord(
        format=FORMAT,
        run=detector.name,
        run_path=str(run.path) if run else "",
        run_hash=run.record.hash if run else "",
        outside=detector.outside,
        data=data.name,
        origin=os.path.abspath(os.path.expanduser(name)) if is_on_disk(name) else f"{name}",
        data_hash=data_hash,
        rows_hash=rows_digest(*columns) if every and gold and task == detector.task else "",
        benchmark=benchmark_of(data.file),
        leaderboard=data.leaderboard,
        labels_read=labelled.reading,
        task=task.kind,
        classes=list(task.classes),
        rows=len(scored.ids if labelled.positions else ids),
        left_out=left_out.total(),
        outside_scope=dict(outside),
        metrics=result.metrics,
        intervals=result.intervals,
        undefined=result.undefined,
        confusion=None if result.confusion is None else result.confusion.tolist(),
        slices=result.slices,
        notes=notes,
        seconds=time.perf_counter() - started,
        hardware=describe_hardware("torch" in sys.modules),
        versions=versions(),
        finished=now(),
    ), _rows(task, ids, is_scored, gold, predicted)


def _predicted(
    detector: NamedDetector, rows: list[Row], counts: list[bool], *, marks_words: bool
) -> dict[str, Any]:
    counted = list(compress(rows, counts))
    texts, truth = [row.text for row in counted], np.array([row.label for row in counted])

    def predict(altered: Sequence[str]) -> np.ndarray:
        return detector.scorer().predict_proba(altered)

    marks = detector.scorer().predict([r.text for r in rows], judge_all=True) if marks_words else []
    return {
        "word_counts": [
            count_marked(r.text, r.label, r.spans, own) for r, own in zip(rows, marks, strict=False)
        ],
        "rows": detector.output.prediction_rows(range(len(rows)), detector.score(rows)),
        "outside": detector.scope.count_outside([row.text for row in rows]),
        "stress": evaluation_of(detector.task).stress_scores(texts, truth, predict)
        if texts
        else {},
    }


def _rows(
    task: Task,
    ids: list[int | str],
    is_scored: list[bool],
    gold: GoldRows | None,
    predicted: Predictions,
) -> Iterator[dict[str, Any]]:
    positions = count()
    for start in range(0, len(ids), reader.PIECE_ROWS):
        part = slice(start, start + reader.PIECE_ROWS)
        for row, counts in zip(predicted[part].rows(task, ids[part]), is_scored[part], strict=True):
            if gold and counts:
                known = gold.row(next(positions))
                known["gold"] = known.pop("label")
                row |= {name: value for name, value in known.items() if name not in row}
            yield row
