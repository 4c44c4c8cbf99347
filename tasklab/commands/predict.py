"""tasklab predict"""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from tasklab.commands.options import add_column_option, check_output
from tasklab.context import using
from tasklab.data.reader import read_rows
from tasklab.runs.record import Run
from tasklab.support.console import printable, say
from tasklab.support.files import json_lines, write_text
from tasklab.support.tallies import Tallies, tally_lines


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder")
    parser.add_argument("file", metavar="FILE", help="rows with a text; labels are not used")
    parser.add_argument("-o", "--output", type=Path, help="JSON Lines; default: standard output")
    parser.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="MODULE",
        help="let the detector import this module of yours; may be repeated",
    )
    add_column_option(parser)


def main(arguments: Namespace) -> None:
    run = Run(arguments.run, arguments.trust)
    if arguments.output:
        check_output(arguments.output, arguments.file, run.path)
    rows = read_rows(arguments.file, dict(arguments.column), reads_labels=False)
    tallies = Tallies()
    # A library that prints would otherwise write into the rows.
    with using(tally=tallies.add), redirect_stdout(sys.stderr):
        predictions = run.detector.predict([row.text for row in rows], [row.id for row in rows])
    if arguments.output:
        write_text(arguments.output, json_lines(predictions))
    else:
        print(json_lines(predictions), end="")
    counts = Counter(row["label_name"] for row in predictions)
    tally = ", ".join(f"{count:,} {printable(name)}" for name, count in counts.most_common())
    say(f"{len(rows):,} predicted: {tally}")
    for line in tally_lines(tallies.counts()):
        say(line)
    if run.result["dataset"]["demo"] and run.result["detector"]["head"]["name"] != "untrained":
        say("This detector was trained on the demo, so its verdicts on other text mean little.")
