"""Options that several verbs share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from tasklab.context import using
from tasklab.record.run import Run
from tasklab.util.tallies import Tallies, tally_lines


def _mapping(text: str) -> tuple[str, str]:
    ours, equals, theirs = text.partition("=")
    if not (equals and theirs):
        raise ArgumentTypeError(f"write it as text=NAME, not {text!r}")
    return ours.strip(), theirs


def listed(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """The type of an option such as `--strength 0.1,0.5`."""

    def values(text: str) -> list[Any]:
        return [kind(part.strip()) for part in text.split(",") if part.strip()]

    values.__name__ = "comma-separated"
    return values


def add_run_argument(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder")
    parser.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="MODULE",
        help="let the detector import this module of yours; may be repeated",
    )


@contextmanager
def applying(run: Run) -> Iterator[list[str]]:
    """For using a run's detector. Afterwards the list holds what the user should know of that."""
    tallies, notes = Tallies(), list[str]()
    # A library that prints would otherwise write into the results.
    with using(tally=tallies.add), redirect_stdout(sys.stderr):
        yield notes
    notes += tally_lines(tallies.counts())
    if run.result["dataset"]["demo"] and run.result["detector"]["head"]["name"] != "untrained":
        notes.append(
            "This detector was trained on the demo, so its scores on other text mean little."
        )


def add_column_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        type=_mapping,
        metavar="OURS=YOURS",
        help="read a column under another name, such as text=essay; may be repeated",
    )


def add_human_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--human", metavar="LABEL", help='the human label, if it is not 0 or "human"'
    )


def add_label_options(parser: ArgumentParser) -> None:
    add_human_option(parser)
    parser.add_argument("--binary", action="store_true", help="count other labels as machine")


def add_judge_all_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--judge-all",
        action="store_true",
        help="also judge texts of a length or language that the detector did not learn",
    )
