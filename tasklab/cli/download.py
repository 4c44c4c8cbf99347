"""tasklab download"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.context import using
from tasklab.errors import UserError
from tasklab.experiment.configs import compose_config
from tasklab.experiment.plan import make_plan
from tasklab.util.downloads import data_dir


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
    plan = make_plan(compose_config(overrides, own := arguments.config_dir), config_dir=own)
    # A login node has no GPU to check the trainer's settings against.
    with using(**plan.context() | {"trainer": {}}):
        problems = []
        # One host being down is no reason to leave what the other has.
        for fetch in (plan.source.load, plan.detector.describe):
            try:
                fetch()
            except UserError as problem:
                problems.append(str(problem))
    if problems:
        raise UserError("\n".join(problems))
    print(f"Ready: tasklab {shlex.join(overrides)} needs no network with the folder {data_dir()}")
