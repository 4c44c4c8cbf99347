"""Submissions: `export` writes what a leaderboard takes, and `score` scores such a file.

Unlike Task 8's scorer, it refuses one that misses gold rows.
"""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.benchmarks import BENCHMARKS, LAYOUTS, assess_on, benchmark_of
from tasklab.benchmarks.base import Benchmark
from tasklab.benchmarks.semeval.dataset import TRACKS, Track
from tasklab.data.formats import parse_records
from tasklab.data.formats.documents import MAX_FILE_BYTES, documents_in
from tasklab.data.labels import (
    MAX_CLASSES,
    Human,
    Labelled,
    are_word_positions,
    read_labels,
    require_labels,
)
from tasklab.data.names import HUMAN_NAMES, MACHINE_NAMES, NO, Key, label_key
from tasklab.data.reader import LARGE_BYTES, Columns, Reader, RowFile
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, BOUNDARY, HUMAN, Task
from tasklab.errors import UserError, require
from tasklab.evaluation.assessment import Result
from tasklab.evaluation.gold import GoldPieces, Predictions
from tasklab.evaluation.metrics import Ranking
from tasklab.evaluation.tasks import evaluation_of
from tasklab.record.run import RESULT, Run, source_of
from tasklab.reports.summary import scope_remarks
from tasklab.reports.table import Table
from tasklab.text.duplicates import Sketches
from tasklab.tools import argument, key_and_value, option
from tasklab.tools.outputs import SUBMISSION, OutputKind, check_output
from tasklab.util.console import printable, say
from tasklab.util.files import atomic, write_text
from tasklab.util.hashing import digest


@dataclass
class Export:
    runs: list[str] = argument("RUN", "a run's folder, one for each track", nargs="+")
    output: Path = option(
        "a .zip, or for other benchmarks than Task 8 a file or a folder; default: submission.zip",
        Path("submission.zip"),
    )
    about: Sequence[tuple[str, str]] = option(
        "for RAID's metadata.json, such as contact_info=ADDRESS; may be repeated",
        default=(),
        action="append",
        type=key_and_value,
        metavar="KEY=VALUE",
    )

    def main(self) -> None:
        lines = _export(list(map(Run, self.runs)), self.output, dict(self.about))
        print(*lines, f"Wrote {self.output}", sep="\n")


def _export(runs: Sequence[Run], output: Path, about: Mapping[str, str]) -> list[str]:
    """Write each run's files, and say what they hold. Only Task 8 takes several runs at once."""
    is_task_8 = not any(run.record.dataset.benchmark for run in runs)
    require(is_task_8 or len(runs) == 1, "That leaderboard takes one run at a time.")
    require(not about or runs[0].record.dataset.benchmark == "raid", "--about is for RAID alone.")
    files: dict[str, str] = {}
    lines: list[str] = []
    exported: dict[str, Run] = {}
    for run in runs:
        record, data, benchmark = run.record, run.record.dataset, _benchmark_of(run)
        other = exported.setdefault(data.name, run)
        require(
            other is run, f"{other.path.name} and {run.path.name} are both {data.name}. Choose one."
        )
        rows = _test_rows(run)
        benchmark.check_submitted(data.splits["test"].file)
        known = {"date_released": record.finished[:10], "detector_name": record.title}
        files |= (own := benchmark.submission(rows, known | dict(about)))
        expected = TRACKS[data.track].official_rows[-1] if data.track else len(rows)
        caveat = "" if len(rows) == expected else f" (the official test set has {expected:,})"
        lines.append(f"{' and '.join(own)}: {len(rows):,} rows from {run.path.name}{caveat}")
        lines += scope_remarks(record, ["test"])
    if "metadata.json" in files and "contact_info" not in about:
        lines.append("RAID wants a contact: add --about contact_info=ADDRESS.")
    if is_task_8 or output.suffix.casefold() == ".zip":
        _write_zip(files, output)
    else:
        _write_loose(files, output)
    return lines


def _benchmark_of(run: Run) -> Benchmark:
    """Only its own test file, whole, makes a submission."""
    data, name = run.record.dataset, run.path.name
    rerun = "Run it with dataset=subtask_a or another track, or raid, coling or pan."
    require(not data.demo, f"{name} ran on the demo, which has no leaderboard. {rerun}")
    benchmark = source_of(run.path) if data.track or data.benchmark else None
    if not isinstance(benchmark, Benchmark):
        raise UserError(f"{name} did not run on a SemEval track or another benchmark. {rerun}")
    require(benchmark.submission([], {}), f"{data.name} has no leaderboard to export to.")
    require(
        data.track or data.evaluation().task.is_binary, "The leaderboard takes a binary detector."
    )
    require(
        benchmark.test == "test" and not benchmark.test_share,
        f"{name} did not predict the test file of {data.name}, so it is no submission. Run it "
        "without dataset.test and dataset.test_share.",
    )
    require("test" in data.splits, f"{name} had no test split. Add its file to dataset.dir.")
    require(
        not data.splits["test"].limited,
        f"{name} predicted only a sample of the test split (dataset.limit). To sample the "
        "training rows alone, use dataset.train_limit.",
    )
    return benchmark


def _test_rows(run: Run) -> list[dict[str, Any]]:
    data, rows = run.record.dataset, run.predictions("test")
    where = run.path / "predictions" / "test.jsonl"
    rerun = "Run the experiment again with force=true."
    ids = [row.get("id") for row in rows]
    require(
        digest(ids) == data.splits["test"].ids_hash, f"{where} does not hold the test ids. {rerun}"
    )
    labels = range(len(data.classes) if data.splits["train"].class_counts else 2**31)
    require(
        all(type(row.get("label")) is int and row["label"] in labels for row in rows),
        f"{where} holds a label that this track does not have. {rerun}",
    )
    return rows


def _write_zip(files: Mapping[str, str], output: Path) -> None:
    check_output(output, SUBMISSION)
    with atomic(output) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def _write_loose(files: Mapping[str, str], output: Path) -> None:
    first, *others = files
    main = output if output.suffix else output / first
    require(
        main.name == first if others else main.suffix == Path(first).suffix,
        f"The leaderboard takes {' and '.join(files)}. Give -o that name, a folder or a .zip.",
    )
    places = {main: files[first]} | {main.with_name(name): files[name] for name in others}
    for path in places:
        check_output(path, OutputKind("a submission", (path.suffix,)))
    for path, content in places.items():
        write_text(path, content)


_TASKS = {track.subtask.lower(): track.task for track in TRACKS.values()}
_TRACK_OF_SUBMISSION = {track.submission_file: track for track in TRACKS.values()}
_TRACK_OF_GOLD = {Path(t.path(s)).name: t for t in TRACKS.values() for s in ("dev", "gold")}
_LEAST_AGREEMENT = 0.9
_OTHER_SUBMISSIONS = ("predictions.json", "pan.jsonl", "coling.jsonl")
_READER = Reader((), extras=["score", "ranking_score", "label_name", "abstained"], needs_text=False)


@dataclass
class Score:
    predictions: Path = argument("PREDICTIONS", "rows of id and label or score, or a zip")
    gold: Path = option("a file, or the gold folder", required=True)
    subtask: str | None = option(
        "default: from the file names, or else from the gold labels",
        default=None,
        choices=("a", "b", "c", "classes", "raid", "pan"),
        type=str.lower,
    )
    column: Columns = ()
    human: Human = None
    binary: bool = False
    json: bool = option("print the scores as JSON", False)

    def main(self) -> None:
        results = self()
        if self.json:
            scores = {name: result.metrics for name, result in results.items()}
            print(json.dumps(scores if len(scores) > 1 else next(iter(scores.values()))))
        else:
            print("\n\n".join(_as_text(name, result) for name, result in results.items()))

    def __call__(self) -> dict[str, Result]:
        """By the name of each file of predictions: a submission may hold several."""
        return {name: self._result(name, file) for name, file in self._files().items()}

    def _files(self) -> dict[str, RowFile]:
        path = self.predictions
        if path.suffix.casefold() != ".zip":
            path = next((path / n for n in _OTHER_SUBMISSIONS if (path / n).is_file()), path)
            return {path.name: _READER.read(path)[0]}
        require(path.exists(), f"{path} does not exist. Check the path.")
        require(zipfile.is_zipfile(path), f"{path} is not a whole zip file. Export it again.")
        files = {}
        with zipfile.ZipFile(path) as archive:
            for name in self._members(archive.namelist()):
                require(archive.getinfo(name).file_size <= MAX_FILE_BYTES, f"{name} is too large.")
                records = parse_records(archive.read(name), name, _READER.headers)
                files[name] = _READER.from_records(name, records)
        return files

    def _members(self, listed: Sequence[str]) -> list[str]:
        path, names = self.predictions, [n for n in listed if not n.startswith("__MACOSX")]
        if others := [name for name in _OTHER_SUBMISSIONS if name in names]:
            return others[:1]
        require(
            names and _TRACK_OF_SUBMISSION.keys() >= set(names),
            f"{path} holds {', '.join(names[:5]) or 'nothing'}, but CodaBench reads only these "
            f"names, outside any folder: {', '.join(_TRACK_OF_SUBMISSION)}.",
        )
        if track := _TRACK_OF_GOLD.get(self.gold.name):
            require(track.submission_file in names, f"{path} has no file for {track.name}.")
            return [track.submission_file]
        require(
            len(names) == 1 or self.gold.is_dir(),
            f"{path} holds several tracks. Give --gold the folder with their gold files.",
        )
        return names

    def _result(self, name: str, predicted: RowFile) -> Result:
        if (track := _TRACK_OF_SUBMISSION.get(name)) and self.subtask:
            is_its = self.subtask in ("classes", track.subtask.lower())
            require(is_its, f"{name} is not of subtask {self.subtask}. Leave out --subtask.")
        track = track or _TRACK_OF_GOLD.get(self.gold.name)
        reader = Reader(LAYOUTS, self.column, ["attack"], False, LARGE_BYTES)
        (file,) = reader.read(self._gold_file(track))
        require_labels(file)
        if predicted.label_column != "label":
            # Another column, such as `model`, may have been copied from the gold file.
            named = [replace(row, label=row.extras.get("label_name")) for row in predicted.rows]
            predicted = predicted.holding(named)
        # PAN takes a score in the place of the label. One stray fraction is a mistake.
        fractions = sum(0 < _number(row.label) < 1 for row in predicted.rows)
        is_pan = self.subtask == "pan" or name == "pan.jsonl" or 2 * fractions > len(predicted.rows)
        has_labels = bool(predicted.keys) and not is_pan
        require(has_labels or self.subtask not in ("b", "c"), f"{name} has no `label` to score.")
        gold = self._labelled(file, predicted.rows if has_labels else [], track)
        gold.say_reading()

        pieces = GoldPieces()
        for piece in gold.pieces():
            # Without texts, no row is known to repeat another.
            has_texts = any(row.text for row in piece)
            pieces.add(
                piece, Sketches.of([r.text if has_texts else f"{r.position}" for r in piece])
            )
        rows = _in_gold_order(predicted, file, pieces.ids)
        if abstained := sum(label_key(row.extras.get("abstained") or 0) not in NO for row in rows):
            say(f"{abstained:,} rows were not judged, and count as human. See predict --judge-all.")
        scores = None if abstained else _scores(rows, is_pan=is_pan, is_needed=not has_labels)
        task, labels = _labels(rows, gold) if has_labels else (gold.task, None)
        if (
            labels is not None
            and scores is not None
            and task.is_binary
            and _are_confidences(rows, labels, scores)
        ):
            say("`score` is not higher on the rows that are labelled machine, so it is not used.")
            scores = None
        asked = self.subtask if self.subtask in BENCHMARKS else None
        benchmark = asked or ("pan" if is_pan else benchmark_of(file))
        result = assess_on(benchmark, task, pieces.joined(), Predictions(labels, scores))
        require(
            not asked or result.metrics.keys() >= set(BENCHMARKS[asked].official),
            f"{asked}'s metric needs a score for each row, and enough human and machine rows in "
            f"{file.name}. RAID's needs 20 unattacked human rows in each domain.",
        )
        return result

    def _gold_file(self, track: Track | None) -> Path:
        gold = self.gold
        if not gold.is_dir() or (track is None and documents_in(gold)[0]):
            return gold
        if track is None:
            raise UserError(
                f"The predictions' name shows no track, so name the gold file in {gold}."
            )
        nested = gold / track.path("gold")
        return nested if nested.exists() else gold / nested.name

    def _labelled(self, gold: RowFile, predicted: Sequence[Row], track: Track | None) -> Labelled:
        """By the options, or as the predictions' run read them, or by the track, or the labels."""
        names = set(map(_predicted_key, predicted))
        folder = self.predictions.absolute().parent.parent
        if self.binary or self.human is not None or not predicted:
            return read_labels([gold], None, self.human, binary=True)[0]
        if (folder / RESULT).is_file():
            data = Run(folder).record.dataset
            split = data.splits.get(
                "train" if self.predictions.stem == "cv" else self.predictions.stem
            )
            # An unlabelled split has no map of its own.
            label_map = split.label_map if split and split.class_counts else data.label_map
            humans = [label for label, position in label_map.items() if position == HUMAN]
            task = data.evaluation().task
            return read_labels([gold], task, humans or None, binary=task.is_binary)[0]
        subtask = self.subtask or (track.subtask.lower() if track else None)
        if subtask in _TASKS:
            return read_labels([gold], _TASKS[subtask])[0]
        if names & MACHINE_NAMES or gold.labels_are_models:
            return read_labels([gold], binary=True)[0]
        has_names = any(isinstance(name, str) for name in names)
        if has_names and len(gold.keys) > 2 and all(row.model for row in gold.examples):
            return read_labels([gold])[0]
        if any(isinstance(key, str) for key in gold.keys):
            (labelled,) = read_labels([gold])
            # Read as generators' numbers, a binary detector's right answers would count as wrong.
            require(
                gold.keys <= HUMAN_NAMES | MACHINE_NAMES
                or labelled.label_map.keys() <= {"true", "false", "yes", "no"}
                or has_names,
                "The gold labels name generators. Add --subtask b if the predictions are subtask "
                "B's, or --binary if they are a binary detector's.",
            )
            return labelled
        return read_labels([gold], _numbered_task(gold, predicted, are_classes=bool(subtask)))[0]


def _as_text(name: str, result: Result) -> str:
    """First the line that Task 8's scorer prints, and then every metric with its interval."""
    metrics = {**evaluation_of(BINARY).metrics, **evaluation_of(BOUNDARY).metrics}
    values = result.metrics
    official = [key for key in ("accuracy", "macro_f1", "micro_f1", "mae") if key in values]
    line = ", ".join(f"{metrics[key].title} {values[key]:.5f}" for key in official)
    rows = [
        [metrics[key].title, f"{value:.5f}", "[{:.3f}, {:.3f}]".format(*result.intervals[key])]
        for key, value in values.items()
    ]
    return f"{printable(name)}: {line}".strip() + f"\n\n{Table(['metric', 'value', '95%'], rows)}"


def _numbered_task(gold: RowFile, predicted: Sequence[Row], *, are_classes: bool) -> Task:
    highest = max(map(int, gold.keys))
    guessed = int(max(np.nan_to_num(_number(row.label)) for row in predicted))
    if not are_classes:
        are_positions = are_word_positions(gold.keys)
        require(
            are_positions is not None,
            f"The gold labels run to {highest}, so they may be classes or word positions. Add "
            "--subtask classes or --subtask c.",
        )
        if are_positions or highest < 2:
            return BOUNDARY if are_positions else BINARY
        require(
            guessed > 1,
            f"The gold labels run to {highest}, but the predictions are all 0 or 1. Add --binary "
            "(and --human LABEL if that is not 0), or --subtask b to score them as they are.",
        )
    return Task(("human", *map(str, range(1, min(max(highest, guessed, 1), MAX_CLASSES) + 1))))


def _in_gold_order(predicted: RowFile, gold: RowFile, ids: Sequence[int | str]) -> list[Row]:
    rows = predicted.rows
    require(predicted.has_ids, f"{rows[0].where}: the row has no id.")
    by_id, gold_ids = {str(row.id): row for row in rows}, dict.fromkeys(map(str, ids))
    # `predict` numbers rows without ids in order. Ids in another order came from somewhere else.
    require(
        gold.has_ids or list(by_id) == list(gold_ids),
        f"{gold.examples[0].where}: the row has no id, and the {len(rows):,} ids of "
        f"{predicted.name} are not the positions of its {len(ids):,} rows. Add ids, or name their "
        "column (--column id=NAME).",
    )
    faults = {
        "missing": [row_id for row_id in ids if str(row_id) not in by_id],
        "unknown": [row.id for row in rows if str(row.id) not in gold_ids],
    }
    counted = [
        f"{len(own):,} {fault} (such as {', '.join(map(repr, own[:3]))})"
        for fault, own in faults.items()
        if own
    ]
    require(
        not counted,
        f"The ids of {predicted.name} do not match the gold file's: {' and '.join(counted)}. "
        "Predict each row of that split exactly once.",
    )
    return [by_id[row_id] for row_id in gold_ids]


def _predicted_key(row: Row) -> Key:
    return label_key(row.extras.get("label_name") or row.label)


def _labels(rows: Sequence[Row], gold: Labelled) -> tuple[Task, np.ndarray]:
    """Classes are joined by name where both files have names, and otherwise by number."""
    task, names = gold.task, set(map(_predicted_key, rows)) - HUMAN_NAMES
    classes = set(map(label_key, task.classes))
    if not task.is_binary and (names & classes or any(type(k) is str for k in gold.positions)):
        task = Task((*task.classes, *sorted(name for name in names - classes if type(name) is str)))
    by_name = {label_key(name): number for number, name in enumerate(task.classes)}
    by_name |= dict.fromkeys(HUMAN_NAMES, HUMAN)
    by_name |= dict.fromkeys(MACHINE_NAMES if task.is_binary else (), 1)
    highest, labels = 2**31 if task == BOUNDARY else len(gold.task.classes) - 1, []
    for row in rows:
        name, label = row.extras.get("label_name"), label_key(row.label)
        if name and label_key(name) in by_name:
            label = by_name[label_key(name)]
        elif name and task.is_binary and isinstance(label, int):
            label = min(label, 1)  # A detector that names generators is scored as binary.
        elif label in by_name and isinstance(label, str):
            label = by_name[label]
        elif isinstance(label, str) or not 0 <= label <= highest:
            raise UserError(f"{row.where}: unknown label {row.label!r}: {task.describe_labels()}.")
        labels.append(label)
    return task, np.array(labels)


def _are_confidences(rows: Sequence[Row], labels: np.ndarray, scores: np.ndarray) -> bool:
    """As a Hugging Face pipeline gives them: its `score` is high for a sure human too."""
    # With a threshold for each fold, labels need not follow `ranking_score`.
    is_pooled = "ranking_score" in rows[0].extras
    return not is_pooled and Ranking(labels != HUMAN, scores).auroc() < _LEAST_AGREEMENT


def _scores(rows: Sequence[Row], *, is_pan: bool, is_needed: bool) -> np.ndarray | None:
    given = [
        row.extras.get("ranking_score")
        or row.extras.get("score")
        or (row.label if is_pan else None)
        for row in rows
    ]
    if all(score is None for score in given):
        require(not is_needed, f"{rows[0].where}: a prediction needs a `label` or a `score`.")
        return None
    scores = np.array(list(map(_number, given)))
    is_valid = (scores >= 0) & (scores <= 1) if is_pan else np.isfinite(scores)
    for row in np.flatnonzero(~is_valid).tolist():
        kind = "a score from 0 to 1" if is_pan else "a score"
        raise UserError(f"{rows[row].where}: {given[row]!r} is not {kind}.")
    return scores


def _number(value: object) -> float:
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return np.nan
