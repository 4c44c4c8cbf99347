"""tasklab score"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.benchmarks.semeval.scorer import SUBTASKS
from tasklab.cli import options
from tasklab.evaluation.tasks.boundary import BoundaryEvaluation
from tasklab.evaluation.tasks.classes import ClassEvaluation
from tasklab.tools.score import score

_METRICS = {**ClassEvaluation.metrics, **BoundaryEvaluation.metrics}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="rows of id and label, or a zip"
    )
    parser.add_argument("--gold", type=Path, required=True, help="a file, or the gold folder")
    parser.add_argument(
        "--subtask",
        choices=(*SUBTASKS, "raid", "pan"),
        type=str.lower,
        help="default: from the file names, or else from the gold labels",
    )
    options.add_label_options(parser)
    options.add_column_option(parser)
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def main(arguments: Namespace) -> None:
    files = arguments.predictions, arguments.gold
    scores = score(*files, arguments.subtask, arguments.column, arguments.human, arguments.binary)
    if arguments.json:
        print(json.dumps(scores if len(scores) > 1 else next(iter(scores.values()))))
        return
    for name, metrics in scores.items():
        print(
            f"{name}:",
            ", ".join(f"{_METRICS[key].title} {value:.5f}" for key, value in metrics.items()),
        )
