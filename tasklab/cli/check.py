"""tasklab check"""

from argparse import ArgumentParser, Namespace

from tasklab.cli import options
from tasklab.tools.check import Check


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="such as train, dev and test")
    options.add_column_option(parser)
    options.add_label_options(parser)


def main(arguments: Namespace) -> None:
    for line in Check(arguments.files, arguments.column, arguments.human, arguments.binary).lines():
        print(line)
