"""tasklab table"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.data.formats.writing import ROW_SUFFIXES, write_rows
from tasklab.errors import require
from tasklab.reports.ranking import compare, find_runs
from tasklab.reports.runs_table import FORMATS, render
from tasklab.tools.outputs import TABLE, check_output
from tasklab.util.files import write_text

_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default="results", metavar="DIR", help="default: results")
    add("--format", choices=FORMATS, help="for standard output or a .txt file (default terminal)")
    add("-o", "--output", type=Path, help=".md, .tex, .html, .txt, .csv, .xlsx and the like")


def main(arguments: Namespace) -> None:
    output, style = arguments.output, arguments.format
    if output:
        check_output(output, TABLE)
        named = _BY_SUFFIX.get(suffix := output.suffix.casefold())
        require(
            style in (None, named) or suffix == ".txt",
            f"--format {style} is not what the name {output} says. Change one of them.",
        )
        style = style or named
    comparisons = compare(find_runs(arguments.folder))
    if not output:
        print(render(comparisons, style or "terminal"), end="")
    elif output.name.casefold().endswith(ROW_SUFFIXES):
        write_rows(output, [row for comparison in comparisons for row in comparison.records()])
    else:
        write_text(output, render(comparisons, style or "terminal"))
