"""tasklab predict"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from tasklab.commands.options import add_column_option, add_run_argument, applying, check_output
from tasklab.data.reader import read_rows
from tasklab.runs.record import Run
from tasklab.support.console import printable, say
from tasklab.support.files import json_lines, write_text


def add_arguments(parser: ArgumentParser) -> None:
    add_run_argument(parser)
    parser.add_argument("file", metavar="FILE", help="rows with a text; labels are not used")
    parser.add_argument("-o", "--output", type=Path, help="JSON Lines; default: standard output")
    add_column_option(parser)


def main(arguments: Namespace) -> None:
    run = Run(arguments.run, arguments.trust)
    if arguments.output:
        check_output(arguments.output, arguments.file, run.path)
    rows = read_rows(arguments.file, dict(arguments.column), reads_labels=False)
    with applying(run) as notes:
        predictions = run.detector.predict([row.text for row in rows], [row.id for row in rows])
    if arguments.output:
        write_text(arguments.output, json_lines(predictions))
    else:
        print(json_lines(predictions), end="")
    counts = Counter(row.get("label_name", "boundaries") for row in predictions)
    tally = ", ".join(f"{count:,} {printable(name)}" for name, count in counts.most_common())
    say(f"{len(rows):,} predicted: {tally}")
    for line in notes:
        say(line)
