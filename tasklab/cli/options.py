"""Options that several verbs share."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import Any, get_args

from tasklab.util.settings import default_of


def mapping(text: str) -> tuple[str, str]:
    ours, equals, theirs = text.partition("=")
    if not (equals and theirs):
        raise ArgumentTypeError(f"write it as text=NAME, not {text!r}")
    return ours.strip(), theirs


def _listed(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """The type of an option such as `--strength 0.1,0.5`."""

    def values(text: str) -> list[Any]:
        return [kind(part.strip()) for part in text.split(",") if part.strip()]

    values.__name__ = f"comma-separated {kind.__name__}"
    return values


def add_settings(parser: ArgumentParser, owner: type) -> None:
    """An option for each field that is declared with `setting`."""
    for declared in (f for f in fields(owner) if "meaning" in f.metadata):
        default, rule = default_of(declared), declared.metadata["rule"]
        kind: Any = next(iter(get_args(declared.type)), declared.type)
        meaning = declared.metadata["meaning"] + (rule.hint if rule else "")
        how: dict[str, Any] = {"type": kind, "metavar": {int: "N", float: "X"}.get(kind)}
        if kind is bool:
            how = {"action": "store_true"}
        elif isinstance(default, list):
            how, default = (
                {"type": _listed(kind), "metavar": "A,B,..."},
                ", ".join(map(str, default)),
            )
        if default not in (None, "") and kind is not bool:
            meaning += f" Default: {default}"
        name = f"--{declared.name.replace('_', '-')}"
        parser.add_argument(name, default=SUPPRESS, help=meaning.replace("%", "%%"), **how)


def given(arguments: Namespace, owner: type) -> dict[str, Any]:
    """The options that are fields of `owner`."""
    return {f.name: getattr(arguments, f.name) for f in fields(owner) if f.name in arguments}


def add_run_argument(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder or hash, or `general`")
    add_trust_option(parser)


def add_trust_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="MODULE",
        help="let the detector import this module of yours; may be repeated",
    )


def add_column_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        type=mapping,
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
