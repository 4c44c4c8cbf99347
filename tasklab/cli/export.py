"""tasklab export"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.record.run import Run
from tasklab.tools.export import export


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder, one for each track")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("submission.zip"), help="default: %(default)s"
    )


def main(arguments: Namespace) -> None:
    lines = export([Run(path) for path in arguments.runs], arguments.output)
    print(*lines, f"Wrote {arguments.output}", sep="\n")
