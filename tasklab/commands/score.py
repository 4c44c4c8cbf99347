"""tasklab score"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from tasklab.commands.options import add_label_options
from tasklab.data.labels import apply_label_map, discover_task
from tasklab.data.rows import Row
from tasklab.evaluation.scoring import SUBTASKS, score_files
from tasklab.runs.record import RESULT, Run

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
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def _is_binary(arguments: Namespace) -> bool:
    return bool(arguments.binary) or arguments.human is not None


def _renumbering(arguments: Namespace) -> Callable[[list[Row]], object] | None:
    if _is_binary(arguments):
        return lambda gold: discover_task(gold, [], arguments.human, binary=True)
    run = arguments.predictions.absolute().parent.parent
    if (run / RESULT).is_file() and (label_map := Run(run).result["dataset"]["label_map"]):
        return lambda gold: apply_label_map(gold, label_map)
    return None


def main(arguments: Namespace) -> None:
    # Against gold with two classes, a predicted generator would silently count as wrong.
    subtask = "a" if _is_binary(arguments) else arguments.subtask
    scores = score_files(arguments.predictions, arguments.gold, subtask, _renumbering(arguments))
    if arguments.json:
        print(json.dumps(scores if len(scores) > 1 else next(iter(scores.values()))))
        return
    for name, metrics in scores.items():
        print(
            f"{name}:", ", ".join(f"{_TITLES[key]} {value:.5f}" for key, value in metrics.items())
        )
