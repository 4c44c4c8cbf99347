"""`tasklab score`. Unlike Task 8's scorer, it refuses predictions that miss gold rows."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tasklab.benchmarks import BENCHMARKS, LAYOUTS, assess_on, benchmark_of
from tasklab.benchmarks.semeval.dataset import TRACKS, Track
from tasklab.data.formats.documents import MAX_FILE_BYTES, documents_in
from tasklab.data.formats.parsers import parse_records
from tasklab.data.labels import (
    MAX_CLASSES,
    Human,
    Labelled,
    are_word_positions,
    read_labels,
    require_labels,
)
from tasklab.data.names import HUMAN_NAMES, MACHINE_NAMES, Key, label_key
from tasklab.data.reader import LARGE_BYTES, Columns, Reader, RowFile
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, BOUNDARY, HUMAN, Task
from tasklab.errors import UserError, require
from tasklab.evaluation.assessment import Result
from tasklab.evaluation.gold import GoldPieces, Predictions
from tasklab.evaluation.tasks import evaluation_of
from tasklab.record.run import Run
from tasklab.reports.table import Table
from tasklab.text.duplicates import Sketches
from tasklab.tools import argument, option
from tasklab.tools.score_file import (
    READER,
    are_confidences,
    id_faults,
    is_abstention,
    number_in,
    scores_in,
)
from tasklab.util.console import printable, say
from tasklab.util.files import RESULT

_TASKS = {track.subtask.lower(): track.task for track in TRACKS.values()}
_TRACK_OF_SUBMISSION = {track.submission_file: track for track in TRACKS.values()}
_TRACK_OF_GOLD = {Path(t.path(s)).name: t for t in TRACKS.values() for s in ("dev", "gold")}
_OTHER_SUBMISSIONS = ("predictions.json", "pan.jsonl", "coling.jsonl")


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
            return {path.name: READER.read(path)[0]}
        require(path.exists(), f"{path} does not exist. Check the path.")
        require(zipfile.is_zipfile(path), f"{path} is not a whole zip file. Export it again.")
        files = {}
        with zipfile.ZipFile(path) as archive:
            for name in self._members(archive.namelist()):
                require(archive.getinfo(name).file_size <= MAX_FILE_BYTES, f"{name} is too large.")
                records = parse_records(archive.read(name), name, READER.headers)
                files[name] = READER.from_records(name, records)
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
        fractions = sum(0 < number_in(row.label) < 1 for row in predicted.rows)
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
        if abstained := sum(map(is_abstention, rows)):
            say(f"{abstained:,} rows were not judged, and count as human. See predict --judge-all.")
        scores = None if abstained else scores_in(rows, is_pan=is_pan, is_needed=not has_labels)
        task, labels = _labels(rows, gold) if has_labels else (gold.task, None)
        if (
            labels is not None
            and scores is not None
            and task.is_binary
            and are_confidences(rows, labels, scores)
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
    guessed = int(max(np.nan_to_num(number_in(row.label)) for row in predicted))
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
    faults = id_faults([row.id for row in rows], ids, ids)
    require(
        not faults,
        f"The ids of {predicted.name} do not match the gold file's: {faults}. Predict each row of "
        "that split exactly once.",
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
