"""Scoring a file of predictions, with the gold labels read as its run read them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tasklab.benchmarks.scorer import read_submission, score_submission
from tasklab.benchmarks.semeval.scorer import score_files
from tasklab.data.labels import read_as_mapped, read_sides
from tasklab.data.reader import Columns
from tasklab.data.rows import RowFile
from tasklab.errors import require
from tasklab.record.run import RESULT, Run


def score(
    predictions: Path,
    gold: Path,
    subtask: str | None = None,
    columns: Columns = (),
    human: str | None = None,
    binary: bool = False,
) -> dict[str, dict[str, float]]:
    read, shown = read_submission(predictions) or (None, None)
    if read and (benchmark := subtask or shown) in ("raid", "pan"):
        return {Path(read.name).name: score_submission(read, gold, str(benchmark), columns, human)}
    require(subtask not in ("raid", "pan"), f"{predictions} is no submission to {subtask}.")
    if binary or human is not None:
        # Against gold with two classes, a predicted generator would silently count as wrong.
        return score_files(
            predictions, gold, "a", lambda file: read_sides([file], human), columns, read
        )
    return score_files(predictions, gold, subtask, _as_its_run_read(predictions), columns, read)


def _as_its_run_read(predictions: Path) -> Callable[[RowFile], object] | None:
    folder = predictions.absolute().parent.parent
    if not (folder / RESULT).is_file():
        return None
    data = Run(folder).record.dataset
    split = data.splits.get("train" if predictions.stem == "cv" else predictions.stem)
    # An unlabelled split has no map of its own.
    label_map = split.label_map if split and split.class_counts else data.label_map
    task = data.evaluation().task
    return partial(read_as_mapped, label_map=label_map, task=task) if label_map else None
