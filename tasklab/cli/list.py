"""tasklab list"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tasklab.experiment.configs import GROUPS, check_config_dir, options, shipped_dir

_ADDED_GROUPS = ("experiment", "lm", "search")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config-dir", type=Path, help="also show your own configs")


def main(arguments: Namespace) -> None:
    folders = [shipped_dir()]
    if arguments.config_dir:
        check_config_dir(arguments.config_dir)
        folders.append(arguments.config_dir)
    for group in GROUPS:
        print(f"+{group}=" if group in _ADDED_GROUPS else f"{group}=")
        found = {name: text for folder in folders for name, text in options(group, folder).items()}
        for name, description in found.items():
            print(f"  {name:<16} {description}".rstrip())
