"""tasklab check"""

from argparse import ArgumentParser, Namespace

from tasklab.benchmarks import LAYOUTS
from tasklab.cli.options import add_column_option, add_label_options
from tasklab.data.boundaries import are_plainly_positions, read_boundaries
from tasklab.data.labels import read_classes
from tasklab.data.reader import Reader
from tasklab.data.sides import keys_of, says_who_wrote
from tasklab.data.task import BOUNDARY, Task
from tasklab.tools.check import describe_file, describe_overlap


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="such as train, dev and test")
    add_column_option(parser)
    add_label_options(parser)


def main(arguments: Namespace) -> None:
    files = Reader(LAYOUTS, arguments.column).read(*dict.fromkeys(arguments.files))
    written = [row for file in files for row in file.rows if row.label is not None]
    task: Task | None = None
    if arguments.human is None and not arguments.binary and are_plainly_positions(written):
        task = BOUNDARY
        for file in files:
            read_boundaries(file)
    elif labelled := [file for file in files if says_who_wrote(file)]:
        # The file with the most classes names them.
        labelled.sort(key=lambda file: -len(keys_of(file)))
        task = read_classes(labelled, arguments.human, binary=arguments.binary)
    for file in files:
        print(*describe_file(file, task if file.is_labelled else None), "", sep="\n")
    for line in describe_overlap(files):
        print(line)
