"""tasklab plot"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.cli import options
from tasklab.tools.plot import KINDS, Plot
from tasklab.util.console import printable, say


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    add("folder", nargs="?", type=Path, default="results", metavar="DIR", help="default: results")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help=".pdf, .svg or .png")
    options.add_settings(parser, Plot)


def main(arguments: Namespace) -> None:
    Plot(**options.given(arguments, Plot)).write(arguments.output)
    say(f"Wrote {printable(arguments.output)}")
