"""tasklab table"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.tools.table import FORMATS, METRIC, Tables
from tasklab.util.console import printable, say


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default="results", metavar="DIR", help="default: results")
    add("--format", choices=FORMATS, help="for standard output or a .txt file (default terminal)")
    add("-o", "--output", type=Path, help=".md, .tex, .html, .txt, .csv, .xlsx and the like")
    add("--metric", nargs="+", action="extend", default=[], metavar="NAME",
        help=f"what to show; the first is the one tested.{METRIC.hint}")  # fmt: skip
    options.add_settings(parser, Tables)


def main(arguments: Namespace) -> None:
    tables = Tables(**options.given(arguments, Tables))
    if arguments.output:
        tables.write(arguments.output, arguments.format)
        say(f"Wrote {printable(arguments.output)}")
    else:
        print(tables.text(arguments.format), end="")
