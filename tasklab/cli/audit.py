"""tasklab audit"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.record.run import Run
from tasklab.tools.audit.audit import Audit
from tasklab.tools.audit.presentation import as_text
from tasklab.util.console import printable


def add_arguments(parser: ArgumentParser) -> None:
    options.add_run_argument(parser)
    add = parser.add_argument
    add("file", metavar="FILE", help="labelled rows; human rows alone will do")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="for the report")
    add(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="group human texts; may be repeated",
    )
    options.add_settings(parser, Audit)
    options.add_human_option(parser)
    options.add_column_option(parser)


def main(arguments: Namespace) -> None:
    audit = Audit(**options.given(arguments, Audit))
    found = audit(Run(arguments.run, arguments.trust), arguments.file, arguments.output)
    print(f"{as_text(found)}\nPage: {printable(arguments.output / 'audit.html')}")
