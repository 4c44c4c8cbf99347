"""tasklab score"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.tools.score import SUBTASKS, Score, as_text


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "predictions",
        type=Path,
        metavar="PREDICTIONS",
        help="rows of id and label or score, or a zip",
    )
    add("--gold", type=Path, required=True, help="a file, or the gold folder")
    add(
        "--subtask",
        choices=SUBTASKS,
        type=str.lower,
        help="default: from the file names, or else from the gold labels",
    )
    options.add_label_options(parser)
    options.add_column_option(parser)
    add("--json", action="store_true", help="print the scores as JSON")


def main(arguments: Namespace) -> None:
    results = Score(**options.given(arguments, Score))()
    if arguments.json:
        scores = {name: result.metrics for name, result in results.items()}
        print(json.dumps(scores if len(scores) > 1 else next(iter(scores.values()))))
    else:
        print("\n\n".join(as_text(name, result) for name, result in results.items()))
