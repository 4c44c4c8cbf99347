"""tasklab download"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.experiment.start import download
from tasklab.util.files import data_dir


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="such as subtask_a")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="the experiment whose vectors and models to fetch too, such as +experiment=roberta",
    )
    parser.add_argument("--config-dir", type=Path, help="your own configs")


def main(arguments: Namespace) -> None:
    overrides = [f"dataset={arguments.dataset.removeprefix('dataset=')}", *arguments.overrides]
    download(overrides, arguments.config_dir)
    print(f"Ready: tasklab {shlex.join(overrides)} needs no network with the folder {data_dir()}")
