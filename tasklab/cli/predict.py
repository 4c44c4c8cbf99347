"""tasklab predict"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.record.run import Run
from tasklab.tools.predict import Prediction
from tasklab.util.console import printable, say
from tasklab.util.files import json_lines


def add_arguments(parser: ArgumentParser) -> None:
    options.add_run_argument(parser)
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="rows, documents, a folder, or - for standard input",
    )
    add("-o", "--output", type=Path, help=".jsonl, .csv, .xlsx and the like; default: printed")
    options.add_judge_all_option(parser)
    options.add_column_option(parser)


def main(arguments: Namespace) -> None:
    run, output = Run(arguments.run, arguments.trust), arguments.output
    prediction = Prediction(run, arguments.files, arguments.column, arguments.judge_all)
    if output:
        prediction.write(output)
    else:
        for rows in prediction.pieces():
            print(json_lines(rows), end="")
    say("\n".join([*prediction.summary, *([f"Wrote {printable(output)}"] if output else [])]))
