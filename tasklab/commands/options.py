"""Options that several verbs share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from tasklab.errors import require


def _mapping(text: str) -> tuple[str, str]:
    ours, equals, theirs = text.partition("=")
    if not (equals and theirs):
        raise ArgumentTypeError(f"write it as text=NAME, not {text!r}")
    return ours.strip(), theirs


def add_column_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        type=_mapping,
        metavar="OURS=YOURS",
        help="read a column under another name, such as text=essay; may be repeated",
    )


def add_label_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--human", metavar="LABEL", help='the human label, if it is not 0 or "human"'
    )
    parser.add_argument("--binary", action="store_true", help="count other labels as machine")


def check_output(output: Path, *inputs: str | Path) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    require(not output.is_dir(), f"-o: {output} is a folder. Name a file.")
    for source in map(Path, inputs):
        require(
            not output.resolve().is_relative_to(source.expanduser().resolve()),
            f"-o: writing {output} would change the input {source}. Choose another name.",
        )
