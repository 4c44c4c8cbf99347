"""tasklab check"""

from argparse import ArgumentParser, Namespace

from tasklab.commands.options import add_column_option, add_label_options
from tasklab.data.boundaries import are_plainly_positions, encode_boundaries
from tasklab.data.labels import discover_task
from tasklab.data.reader import read_rows
from tasklab.data.task import BOUNDARY, Task
from tasklab.evaluation.inspection import describe_file, describe_overlap


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="such as train, dev and test")
    add_column_option(parser)
    add_label_options(parser)


def main(arguments: Namespace) -> None:
    files = {
        name: read_rows(name, dict(arguments.column), strict=name == arguments.files[0])
        for name in arguments.files
    }
    labelled = [row for rows in files.values() for row in rows if row.label is not None]
    task: Task | None = None
    if arguments.human is None and not arguments.binary and are_plainly_positions(labelled):
        encode_boundaries(labelled)
        task = BOUNDARY
    elif labelled:
        task = discover_task(labelled, [], arguments.human, binary=arguments.binary)
    for name, rows in files.items():
        print(*describe_file(name, rows, None if rows[0].label is None else task), "", sep="\n")
    for line in describe_overlap(files):
        print(line)
