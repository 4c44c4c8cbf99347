"""The organisers' scorer, except that it refuses predictions that do not match the gold rows."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tasklab.benchmarks import LAYOUTS
from tasklab.benchmarks.semeval.tracks import GENERATORS, TRACKS, Track
from tasklab.data.boundaries import BOUNDARY, look_like_positions
from tasklab.data.formats import parse_records
from tasklab.data.formats.decoding import MAX_FILE_BYTES
from tasklab.data.formats.documents import documents_in
from tasklab.data.labels import read_classes, read_known_classes, require_labels, say_readings
from tasklab.data.names import as_integer
from tasklab.data.reader import Columns, Reader
from tasklab.data.rows import UNREAD, Row, RowFile
from tasklab.data.sides import says_who_wrote
from tasklab.data.task import BINARY
from tasklab.errors import UserError, require
from tasklab.evaluation.metrics import confusion_matrix, label_scores
from tasklab.evaluation.tasks.boundary import mae
from tasklab.util.console import say

SUBTASKS = ("a", "b", "c", "classes")
_BY_SUBMISSION_FILE = {track.submission_file: track for track in TRACKS.values()}
_BY_GOLD_FILE = {
    Path(track.path(split)).name: track for track in TRACKS.values() for split in ("dev", "gold")
}


def score_files(
    predictions: Path,
    gold: Path,
    subtask: str | None = None,
    renumber: Callable[[RowFile], object] | None = None,
    columns: Columns = (),
    read: RowFile | None = None,
) -> dict[str, dict[str, float]]:
    """The scores of each file of predictions: a submission may hold several.

    `renumber` gives the gold labels the numbers that the detector predicts. `read` has the
    predictions, if they have been read already.
    """
    scores = {}
    files = {Path(read.name).name: read} if read else _read_zip(predictions, gold)
    for name, predicted in files.items():
        track = _BY_SUBMISSION_FILE.get(name) or _BY_GOLD_FILE.get(gold.name)
        if subtask and not renumber and (named := _BY_SUBMISSION_FILE.get(name)):
            is_its = subtask in ("classes", named.subtask.lower())
            require(is_its, f"{name} is not of subtask {subtask}. Leave out --subtask.")
        if spared := sum(bool((row.extras or {})["abstained"]) for row in predicted.rows):
            say(f"{spared:,} rows were not judged, and count as human. See `predict --judge-all`.")
        (truth,) = Reader(LAYOUTS, columns, needs_text=False).read(_gold_file(gold, track))
        require_labels(predicted)
        put_in_gold_order(predicted, truth)
        known = subtask or (track.subtask.lower() if track and not renumber else None)
        if renumber:
            renumber(truth)
        elif known in (None, "a") and _names_only_sides(truth):
            read_classes([truth], binary=True)
            known = "a"
        elif truth.is_labelled:
            known = known or _subtask_of(truth.rows, predicted.rows)
        scores[name] = _score(predicted, truth, known or "classes")
        say_readings([truth])
    return scores


def _names_only_sides(gold: RowFile) -> bool:
    """Whether it tells human from machine in another way than by plain labels."""
    is_plain = gold.is_labelled and not gold.are_documents and gold.human_labels == (0,)
    return says_who_wrote(gold) and not is_plain


def _read_zip(path: Path, gold: Path) -> dict[str, RowFile]:
    reader = Reader(layouts=(), extras=["abstained"], needs_text=False)
    require(path.exists(), f"{path} does not exist. Check the path.")
    require(zipfile.is_zipfile(path), f"{path} is not a whole zip file. Export it again.")
    found = {}
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        require(
            names and _BY_SUBMISSION_FILE.keys() >= set(names),
            f"{path} holds {', '.join(names[:5]) or 'nothing'}, but CodaBench reads only these "
            f"names, outside any folder: {', '.join(_BY_SUBMISSION_FILE)}.",
        )
        if track := _BY_GOLD_FILE.get(gold.name):
            require(track.submission_file in names, f"{path} has no file for {track.name}.")
            names = [track.submission_file]
        require(
            len(names) == 1 or gold.is_dir(),
            f"{path} holds several tracks. Give --gold the folder with their gold files.",
        )
        for name in names:
            require(archive.getinfo(name).file_size <= MAX_FILE_BYTES, f"{name} is too large.")
            records = parse_records(archive.read(name), name, reader.headers)
            found[name] = reader.from_records(records, name)
    return found


def _gold_file(gold: Path, track: Track | None) -> Path:
    if not gold.is_dir() or (track is None and documents_in(gold)[0]):
        return gold
    if track is None:
        raise UserError(f"The predictions' name shows no track, so name the gold file in {gold}.")
    nested = gold / track.path("gold")
    return nested if nested.exists() else gold / nested.name


def put_in_gold_order(predicted: RowFile, gold: RowFile) -> None:
    name, rows, truth = predicted.name, predicted.rows, gold.rows
    require(predicted.has_ids, f"{rows[0].where}: the row has no id.")
    # `predict` numbers rows without ids in order. Ids in another order came from somewhere else.
    require(
        gold.has_ids or [str(row.id) for row in rows] == [str(row.id) for row in truth],
        f"{truth[0].where}: the row has no id, and the {len(rows):,} ids of {name} are not the "
        f"positions of its {len(truth):,} rows. Add ids, or name their column "
        "(--column id=NAME).",
    )
    by_id, gold_ids = {str(row.id): row for row in rows}, {str(row.id) for row in truth}
    faults = {
        "missing": [row.id for row in truth if str(row.id) not in by_id],
        "unknown": [row.id for row in rows if str(row.id) not in gold_ids],
    }
    found = [
        f"{len(ids):,} {fault} (such as {', '.join(map(repr, ids[:3]))})"
        for fault, ids in faults.items()
        if ids
    ]
    require(
        not found,
        f"The ids of {name} do not match the gold file's: {' and '.join(found)}. Predict each "
        "row of that split exactly once.",
    )
    predicted.rows = [by_id[str(row.id)] for row in truth]


def _score(predicted: RowFile, gold: RowFile, subtask: str) -> dict[str, float]:
    if subtask in ("a", "b"):
        for file in (gold, predicted):
            if file.reading == UNREAD:
                read_known_classes(file, BINARY if subtask == "a" else GENERATORS)
    elif gold.reading == UNREAD:
        gold.reading = (
            BOUNDARY.describe_labels() if subtask == "c" else "each is its class's number"
        )
    require_labels(gold)
    rows, truth = predicted.rows, gold.rows
    both = [*truth, *rows]
    for row in both:
        label = as_integer(row.label)
        if label is None or not 0 <= label < 2**31:
            raise UserError(f"{row.where}: the label {row.label!r} is not a whole number from 0.")
        row.label = label
    labels = np.array([[row.label for row in part] for part in (truth, rows)])
    if subtask == "c":
        return {"mae": mae(*labels)}
    classes, numbered = np.unique(labels, return_inverse=True)
    return label_scores(confusion_matrix(numbered[0], numbered[1], len(classes)))


def _subtask_of(truth: list[Row], predicted: list[Row]) -> str:
    labels = {as_integer(row.label) for row in truth}
    if None in labels:
        names = {str(row.label).strip().casefold() for row in truth} - {"human"}
        # Read as subtask B's, a binary detector's right answers would count as wrong.
        require(
            not names & {name.casefold() for name in GENERATORS.classes},
            "The gold labels name generators. Add --subtask b if the predictions are subtask B's, "
            "or --binary if they are a binary detector's.",
        )
        return "a"
    highest = max(label or 0 for label in labels)
    if highest < len(GENERATORS.classes):
        require(
            highest < 2 or any((as_integer(row.label) or 0) > 1 for row in predicted),
            f"The gold labels run to {highest}, but the predictions are all 0 or 1. Add --binary "
            "(and --human LABEL if that is not 0), or --subtask b to score them as they are.",
        )
        return "a" if highest < 2 else "b"
    require(
        look_like_positions([label or 0 for label in labels]),
        f"The gold labels run to {highest}, so they may be classes or word positions. Add "
        "--subtask classes or --subtask c.",
    )
    return "c"
