"""tasklab evaluate"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.api import evaluations
from tasklab.cli import options
from tasklab.reports.views import as_text
from tasklab.tools.evaluate.corpora import named


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a run's folder or hash, a folder of runs, or `general`",
    )
    add("--on", nargs="+", action="extend", required=True, metavar="DATA",
        help="a file, a folder, NAME=FILE, or a benchmark's split such as mage:test")  # fmt: skip
    add("--by", action="append", default=[], metavar="COLUMN", help="also slice by this column")
    add("--json", action="store_true", help="print a list of run, data and metrics")
    add("--force", action="store_true", help="score again what is recorded already")
    add("--results-dir", type=Path, metavar="DIR", help="for the records; default: the runs'")
    add("--project", default="tasklab", help="in W&B; default: %(default)s")
    options.add_trust_option(parser)
    options.add_label_options(parser)
    options.add_column_option(parser)


def main(arguments: Namespace) -> None:
    keys = ("by", "force", "results_dir", "project", "trust", "human", "binary", "column")
    given = list(map(named, arguments.on))
    found = evaluations(arguments.runs, given, **{key: getattr(arguments, key) for key in keys})
    if arguments.json:
        rows = [
            {"run": e.cell.run, "data": e.cell.data, "metrics": e.cell.metrics} for _, e in found
        ]
        print(json.dumps(rows, indent=1))
    else:
        print(as_text(found))
