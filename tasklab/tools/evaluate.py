"""Saved detectors on other corpora, without training. Each result is recorded, and not redone."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tasklab.benchmarks import LAYOUTS, assess_on, benchmark_named, benchmark_of
from tasklab.data import reader
from tasklab.data.formats import is_row_file
from tasklab.data.formats.documents import documents_in
from tasklab.data.formats.records import column_name
from tasklab.data.labels import (
    Human,
    Labelled,
    are_word_positions,
    names_classes,
    read_labels,
    require_labels,
)
from tasklab.data.reader import Columns, Layout, Reader, RowFile, is_on_disk, require_columns
from tasklab.data.rows import Row
from tasklab.data.task import BOUNDARY, Task
from tasklab.detectors.base import current_code
from tasklab.errors import Damaged, require
from tasklab.evaluation.assessment import Result
from tasklab.evaluation.gold import GoldPieces, GoldRows, Predictions
from tasklab.evaluation.tasks import evaluation_of
from tasklab.record.run import RESULT, Run
from tasklab.record.schema import EVALUATION_FORMAT, EVALUATIONS, Evaluated, EvaluationRecord, now
from tasklab.reports.results import find_runs
from tasklab.reports.views import as_text
from tasklab.tools import argument, option
from tasklab.tools.detector import NamedDetector, Trust, open_run
from tasklab.util.console import printable, say
from tasklab.util.files import file_digest, short_name
from tasklab.util.hashing import digest, texts_digest

# As Spark, Dask and the hub name the parts of one table.
_PART = re.compile(r"^part[-.]\d|-\d+-of-\d+")
_RUNS = "a run's folder or hash, a folder of runs, or `general`"
_DATA = "a file, a folder, NAME=FILE, or a benchmark's split such as mage:test"


@dataclass
class NamedCorpus:
    name: str
    file: RowFile
    _digests: dict[object, str] = field(default_factory=dict)

    def digest(self, labelled: Labelled) -> str:
        """Of a file that is streamed, its bytes stand for all rows after the first piece."""
        key = labelled.task, labelled.reading
        if key not in self._digests:
            rows = next(labelled.pieces()) if self.file.streamed else labelled.rows
            content = [[r.id, r.label, r.model, r.source, r.group, r.extras or None] for r in rows]
            files = [[file_digest(path), labelled.label_map] for path in self.file.streamed]
            texts = texts_digest(row.text for row in rows)
            self._digests[key] = digest([content, texts, files, benchmark_of(self.file)])
        return self._digests[key]


@dataclass(kw_only=True)
class Evaluate:
    runs: list[str | Path | Run] = argument("RUN", _RUNS, nargs="+")
    on: list[str] | Mapping[str, str] = option(
        _DATA, nargs="+", action="extend", required=True, metavar="DATA"
    )
    by: Sequence[str] = option("also slice by this column", (), action="append", metavar="COLUMN")
    json: bool = option("print a list of run, data and metrics", False)
    force: bool = option("score again what is recorded already", False)
    results_dir: Path | None = option("for the records; default: the runs'", None, metavar="DIR")
    project: str = option("in W&B; default: tasklab", "tasklab")
    trust: Trust = ()
    human: Human = None
    binary: bool = False
    column: Columns = ()

    def main(self) -> None:
        pairs = self()
        records = (evaluated.record for _, evaluated in pairs)
        rows = [{"run": one.run, "data": one.data, "metrics": one.metrics} for one in records]
        print(json.dumps(rows, indent=1) if self.json else as_text(pairs))

    def __call__(self) -> list[tuple[Run, Evaluated]]:
        """`new` gets those that were not recorded already."""
        self.new: list[tuple[Run, Evaluated]] = []
        # All labels are read first, so that a mistake in the last file costs no scoring.
        return [(pair[0], self._evaluated(*pair)) for pair in list(self._pairs())]

    def _runs(self) -> Iterator[Run]:
        for one in self.runs:
            is_folder = not isinstance(one, Run) and one != "general" and os.path.isdir(one)
            holds_runs = is_folder and not Path(str(one), RESULT).exists()
            for run in [run.path for run in find_runs(Path(str(one)))] if holds_runs else [one]:
                yield open_run(run, self.trust)

    def _corpora(self) -> list[NamedCorpus]:
        places: dict[tuple[str, ...], _Place] = {}
        given = self.on.items() if isinstance(self.on, Mapping) else map(_name_and_place, self.on)
        for name, location in given:
            is_folder = os.path.isdir(os.path.expanduser(location))
            for place in _places(location):
                is_one = place.shards == (location,) or not is_folder
                title = place.name if not name else name if is_one else f"{name}/{place.name}"
                places[place.shards] = place._replace(name=title)
        counts = Counter(place.name for place in places.values())
        names = [
            name if counts[name] == 1 else "/".join(Path(shards[0]).parts[-2:])
            for name, shards, _ in places.values()
        ]
        require(
            len(set(names)) == len(names), "Two corpora have one name. Name them: --on NAME=FILE."
        )
        by = list(map(column_name, self.by))
        common = Reader(LAYOUTS, self.column, ["attack", *by], streams_above=reader.LARGE_BYTES)
        files = [replace(common, layouts=p.layouts).read_shards(p.shards) for p in places.values()]
        slices = [("a slice", name) for name in by if name not in dict(common.mapped)]
        require_columns(files, [*common.mapped, *slices])
        return list(map(NamedCorpus, names, files))

    def _pairs(self) -> Iterator[tuple[Run, NamedDetector, NamedCorpus, Labelled]]:
        """With detectors of both kinds of task, a corpus need suit only one of them."""
        runs = {run.record.hash: run for run in self._runs()}.values()
        require(runs and self.on, "Name at least one run and one corpus.")
        corpora = self._corpora()
        for data in corpora:
            pairs = [(run, NamedDetector.of_run(run)) for run in runs]
            suited = [pair for pair in pairs if self._suits(data.file, pair[1].task)] or pairs
            if len(suited) < len(pairs):
                say(printable(f"{data.name} is left out for runs of the other kind of task."))
            for run, detector in suited:
                data.digest(labelled := self._labelled(data.file, detector, corpora))
                yield run, detector, data, labelled

    def _suits(self, file: RowFile, task: Task) -> bool:
        """Whether its labels may be of the task's kind: classes, or positions of words."""
        return (self.human is None and are_word_positions(file.keys)) in (None, task == BOUNDARY)

    def _labelled(
        self, file: RowFile, detector: NamedDetector, corpora: list[NamedCorpus]
    ) -> Labelled:
        """A detector that names generators is scored as binary where the labels name others."""
        require_labels(file)
        if (task := detector.task) == BOUNDARY:
            whole = f"{file.name} labels whole texts, and this detector finds boundaries."
            require(self._suits(file, task), whole)
        binary = task != BOUNDARY and (
            self.binary or task.is_binary or not names_classes(file, task)
        )
        beside = [data.file for data in corpora if data.file is not file]
        return read_labels(
            [file], task, self.human, binary=binary, trained_as=detector.label_map, beside=beside
        )[0]

    def _evaluated(
        self, run: Run, detector: NamedDetector, data: NamedCorpus, labelled: Labelled
    ) -> Evaluated:
        identity = [*detector.version, data.name, data.digest(labelled), labelled.task.classes]
        readable = re.sub(r"[^a-z0-9_.-]+", "_", data.name.lower())[:60]
        name = f"{run.record.name}-on-{readable}-{digest([identity, current_code()])[:12]}"
        beside = run.path.parents[1] if run.path.parent.name == "runs" else Path("results")
        path = (self.results_dir or beside) / EVALUATIONS / name
        if path.exists() and not self.force:
            with suppress(Damaged):
                return Evaluated.open(path).renewed()
        say(printable(f"Scoring {data.name} with {run.record.title} ({run.record.dataset.title})"))
        stored, rows = _score(detector, data, labelled)
        stored.run_path, stored.run_hash = str(run.path), run.record.hash
        self.new.append((run, evaluated := Evaluated.write(path, stored, rows)))
        return evaluated


class _Place(NamedTuple):
    name: str
    shards: tuple[str, ...]
    layouts: Sequence[Layout] = LAYOUTS


def _name_and_place(word: str) -> tuple[str, str]:
    """`NAME=FILE`, unless a file is called that."""
    name, equals, location = word.partition("=")
    return (name, location) if equals and name and not os.path.exists(word) else ("", word)


def _places(location: str) -> Iterator[_Place]:
    path = Path(os.path.expanduser(location))
    name, _, split = location.partition(":")
    if not is_on_disk(location):
        yield _Place(f"{location}", (location,))
    elif not os.path.exists(path) and (benchmark := benchmark_named(name)):
        split = split or ("test" if "test" in benchmark.stems() else "train")
        split = "gold" if split == "test" and "gold" in benchmark.stems() else split
        require(shards := benchmark.locations(split), benchmark.absence(split))
        yield _Place(location, tuple(shards), benchmark.reader().layouts)
    elif tables := _tables_in(path):
        yield from (_Place(short_name(str(table)), (str(table),)) for table in tables)
    else:
        yield _Place(short_name(location), (location,))


def _tables_in(folder: Path) -> list[Path]:
    """Each is a corpus. Empty if the folder is one corpus, of documents or of a table's parts."""
    documents, others = documents_in(folder) if os.path.isdir(folder) else ([], [])
    tables = [file for file in others if file.parent == folder and is_row_file(file.name)]
    are_parts = all(_PART.search(file.name) for file in tables)
    if are_parts or any(document.parent != folder for document in documents):
        return []
    for file in sorted({*documents, *others} - {*tables}):
        say(printable(f"Skipped {file}: each corpus in {folder} is a file of rows at its top."))
    of_labels = {path for file in tables for layout in LAYOUTS for path in layout.label_files(file)}
    return [file for file in tables if file not in of_labels]


def _score(
    detector: NamedDetector, data: NamedCorpus, labelled: Labelled
) -> tuple[EvaluationRecord, Iterator[dict[str, Any]]]:
    """One detector on one corpus, a piece at a time."""
    task, data_hash, scored, probabilities = labelled.task, data.digest(labelled), GoldPieces(), []
    left_out, outside, stress_totals = Counter[int](), Counter[str](), Counter[str]()
    for piece, rows, sketches in detector.unseen(labelled.pieces()):
        left_out += Counter(row.label for row in piece) - Counter(row.label for row in rows)
        if rows:
            scored.add(rows, sketches)
            work, texts = partial(_predicted, detector, rows), [row.text for row in rows]
            is_full = len(piece) >= reader.PIECE_ROWS
            output = detector.score_piece(work, texts, data_hash, len(scored.ids), is_full=is_full)
            probabilities.append(detector.task.probabilities_in(output["rows"]))
            outside.update(output["outside"])
            stress_totals.update({k: value * len(rows) for k, value in output["stress"].items()})

    result, notes, name = Result(), detector.finish(), data.file.name
    stored_rows: Iterator[dict[str, Any]] = iter(())
    if task != detector.task:
        notes.append("Scored as binary: a text is flagged if its likeliest class is a generator.")
    if scored.ids:
        read = Predictions.of if task == detector.task else Predictions.binary
        gold, predicted = scored.joined(), read(detector.task, np.concatenate(probabilities))
        result = assess_on(
            benchmark_of(data.file), task, gold, predicted, list(left_out.elements())
        )
        result.metrics |= {key: total / len(scored.ids) for key, total in stress_totals.items()}
        stored_rows = _rows(task, scored.ids, gold, predicted)
    return EvaluationRecord(
        format=EVALUATION_FORMAT,
        run=detector.name,
        data=data.name,
        origin=os.path.abspath(os.path.expanduser(name)) if is_on_disk(name) else f"{name}",
        data_hash=data_hash,
        benchmark=benchmark_of(data.file),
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
        notes=notes,
        finished=now(),
    ), stored_rows


def _predicted(detector: NamedDetector, rows: list[Row]) -> dict[str, Any]:
    task, texts, predict = detector.task, [r.text for r in rows], detector.scorer().predict_proba
    truth = np.array([row.label for row in rows])
    return {
        "rows": task.prediction_rows(range(len(texts)), predict(texts)),
        "outside": detector.scope.count_outside(texts),
        "stress": evaluation_of(task).stress_scores(texts, truth, predict),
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
