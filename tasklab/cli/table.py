"""tasklab table"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.reports.runs_table import FORMATS
from tasklab.tools.table import table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default="results", metavar="DIR", help="default: results")
    add("--format", choices=FORMATS, help="for standard output or a .txt file (default terminal)")
    add("-o", "--output", type=Path, help=".md, .tex, .html, .txt, .csv, .xlsx and the like")


def main(arguments: Namespace) -> None:
    print(table(arguments.folder, arguments.output, arguments.format), end="")
