"""What a file says of who wrote each row, apart from its labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tasklab.data.names import label_key, names_a_machine

Answers = list[bool | None]
"""For each row: whether a machine wrote it, or None where that is not said."""

WRITER_COLUMNS = ("model", "generator", "folder")
# These mostly name a domain or a person, so only a generator's name shows a machine.
ORIGIN_COLUMNS = ("source", "src", "author")
FLAG_COLUMNS = {
    **dict.fromkeys(("generated", "is_generated", "ai_generated", "machine_generated"), True),
    "is_ai": True,
    "is_machine": True,
    "is_human": False,
}
"""Each with whether a yes in it means a machine."""

_YES_OR_NO = {1: True, "true": True, "yes": True, 0: False, "false": False, "no": False}
_NOBODY = {"none", "null", "nan", "n/a", "na", "unknown", ""}


@dataclass(frozen=True)
class Witness:
    column: str
    values: Sequence[Any]
    is_machine: Answers

    @property
    def title(self) -> str:
        return "the folders' names" if self.column == "folder" else f"the `{self.column}` column"


def witness(column: str, values: Sequence[Any], labels: Sequence[Any]) -> Witness | None:
    """None if the column says nothing of who wrote any row."""
    keys = [label_key("" if value is None else value) for value in values]
    answers: Answers
    if column in FLAG_COLUMNS:
        if not all(key in _YES_OR_NO or key in _NOBODY for key in keys):
            return None
        answers = [None if k in _NOBODY else _YES_OR_NO[k] == FLAG_COLUMNS[column] for k in keys]
    else:
        answers = [names_a_machine(key) for key in keys]
        if False not in answers:
            answers = _without_a_human_row(column, answers, labels)
        elif column in WRITER_COLUMNS:
            pairs = zip(keys, answers, strict=True)
            answers = [None if key in _NOBODY else answer is not False for key, answer in pairs]
    return Witness(column, values, answers) if any(a is not None for a in answers) else None


def _without_a_human_row(column: str, answers: Answers, labels: Sequence[Any]) -> Answers:
    """Some corpora name, on a human row too, the generator of its counterpart."""
    marked = {label_key(label) for label, answer in zip(labels, answers, strict=True) if answer}
    present = {label_key(label) for label in labels}
    is_on_every_label = len(present) > 1 and marked == present
    is_labelled_origin = column in ORIGIN_COLUMNS and any(label is not None for label in labels)
    return [None] * len(answers) if is_on_every_label or is_labelled_origin else answers
