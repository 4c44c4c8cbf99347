"""tasklab export"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.record.run import Run
from tasklab.tools.export import export


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder, one for each track")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("submission.zip"),
        help="a .zip, or for other benchmarks than Task 8 a file or a folder; default: %(default)s",
    )
    parser.add_argument(
        "--about",
        action="append",
        default=[],
        type=options.mapping,
        metavar="KEY=VALUE",
        help="for RAID's metadata.json, such as contact_info=ADDRESS; may be repeated",
    )


def main(arguments: Namespace) -> None:
    lines = export([Run(path) for path in arguments.runs], arguments.output, dict(arguments.about))
    print(*lines, f"Wrote {arguments.output}", sep="\n")
