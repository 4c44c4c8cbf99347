"""tasklab compare"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.tools.compare.compare import compare
from tasklab.tools.compare.section import Options
from tasklab.tools.compare.sides import DEMOS
from tasklab.util.console import printable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=f"rows with a label or a model; or {' or '.join(DEMOS)}")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="for the report")
    writer = "each a value of `model`, or human, or machine (default: human machine)"
    add("--sides", nargs=2, default=Options.sides, metavar="WRITER", help=writer)
    options.add_settings(parser, Options)
    options.add_human_option(parser)
    options.add_column_option(parser)


def main(arguments: Namespace) -> None:
    found = compare(arguments.file, arguments.output, Options(**options.given(arguments, Options)))
    absent = [f"No section {name}. {reason}" for name, reason in found["absent"].items()]
    for line in (*found["findings"], *absent, f"Page: {arguments.output / 'compare.html'}"):
        print(printable(line))
