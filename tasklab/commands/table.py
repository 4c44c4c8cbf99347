"""tasklab table"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.commands.options import check_output
from tasklab.runs.comparison import compare, find_runs
from tasklab.runs.table import FORMATS, render
from tasklab.support.files import write_text

_BY_SUFFIX = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="default: %(default)s",
    )
    parser.add_argument("--format", choices=FORMATS, help="default: by -o's suffix, or terminal")
    parser.add_argument("-o", "--output", type=Path, help="default: standard output")


def main(arguments: Namespace) -> None:
    output, runs = arguments.output, find_runs(arguments.folder)
    style = arguments.format or _BY_SUFFIX.get(output.suffix.lower() if output else "", "terminal")
    text = render(compare(runs), style)
    if output:
        check_output(output, *(run.path for run in runs))
        write_text(output, text)
    else:
        print(text, end="")
