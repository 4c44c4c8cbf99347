"""tasklab score"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from tasklab.benchmarks.semeval.scorer import SUBTASKS, score_files
from tasklab.cli.options import add_column_option, add_label_options
from tasklab.data.labels import read_as_mapped, read_sides
from tasklab.data.rows import RowFile
from tasklab.data.task import saved_task
from tasklab.record.run import RESULT, Run

_TITLES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "micro_f1": "micro-F1", "mae": "MAE"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="rows of id and label, or a zip"
    )
    parser.add_argument("--gold", type=Path, required=True, help="a file, or the gold folder")
    parser.add_argument(
        "--subtask",
        choices=SUBTASKS,
        type=str.lower,
        help="default: from the file names, or else from the gold labels",
    )
    add_label_options(parser)
    add_column_option(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def _is_binary(arguments: Namespace) -> bool:
    return bool(arguments.binary) or arguments.human is not None


def _renumbering(arguments: Namespace) -> Callable[[RowFile], object] | None:
    if _is_binary(arguments):
        return lambda gold: read_sides([gold], arguments.human)
    folder = arguments.predictions.absolute().parent.parent
    if not (folder / RESULT).is_file():
        return None
    dataset = Run(folder).result["dataset"]
    split = arguments.predictions.stem
    scored = dataset["splits"].get("train" if split == "cv" else split, {})
    # Format 1 has one map for all splits, and an unlabelled split has none of its own.
    has_own = "label_map" in scored and scored["class_counts"]
    label_map = (scored if has_own else dataset)["label_map"]
    return (
        (lambda gold: read_as_mapped(gold, label_map, saved_task(dataset))) if label_map else None
    )


def main(arguments: Namespace) -> None:
    # Against gold with two classes, a predicted generator would silently count as wrong.
    subtask = "a" if _is_binary(arguments) else arguments.subtask
    scores = score_files(
        arguments.predictions, arguments.gold, subtask, _renumbering(arguments), arguments.column
    )
    if arguments.json:
        print(json.dumps(scores if len(scores) > 1 else next(iter(scores.values()))))
        return
    for name, metrics in scores.items():
        print(
            f"{name}:", ", ".join(f"{_TITLES[key]} {value:.5f}" for key, value in metrics.items())
        )
