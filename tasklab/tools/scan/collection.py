"""From the paths that a user names to documents, with what is known of who wrote them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tasklab.data.boundaries import BOUNDARY, word_ends
from tasklab.data.labels import Human, Labelled, are_word_positions, read_labels
from tasklab.data.reader import Reader, RowFile
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, HUMAN
from tasklab.errors import require


@dataclass(frozen=True)
class Document:
    id: int | str
    file: str
    text: str
    machine_from: int | None = None
    """Where labelled: the character at which a machine takes over, or past the end for none."""
    group: str | None = None
    position: int | None = None

    @property
    def is_machine(self) -> bool:
        return self.machine_from is not None and self.machine_from <= len(self.text)


def collect(
    reader: Reader,
    lists: Sequence[Sequence[str]],
    labels: str,
    human: Human,
    trained_as: Mapping[str, int],
) -> list[list[Document]]:
    """The documents of each list of locations. One that is named twice in a list is there once."""
    # A shell's `*.docx` also matches the lock that Word keeps beside an open file.
    wanted = [name for names in lists for name in names if not Path(name).name.startswith("~$")]
    files = reader.read(*dict.fromkeys(wanted))
    labelled = [Labelled(file, BINARY, {}) for file in files]
    if labels != "none":
        mixed = [file for file in files if _are_boundaries(file, labels, human)]
        whole = [file for file in files if file not in mixed]
        labelled = read_labels(mixed, BOUNDARY, optional=True)
        labelled += read_labels(
            whole, None, human, binary=True, optional=True, trained_as=trained_as
        )
    by_name = {}
    for one in labelled:
        one.say_reading()
        by_name[one.file.name] = [_document(row, one) for row in one.rows]
    return [
        list({(d.file, d.id): d for name in names for d in by_name.get(name, ())}.values())
        for names in lists
    ]


def _document(row: Row, labelled: Labelled) -> Document:
    start = None
    if row.label is not None and labelled.task == BOUNDARY:
        start = [-1, *word_ends(row.text)][: row.label + 1][-1] + 1
    elif row.label is not None:
        start = len(row.text) + 1 if row.label == HUMAN else 0
    if labelled.file.are_documents:
        return Document(row.where, row.where, row.text, start)
    return Document(row.id, labelled.file.name, row.text, start, row.group, row.position)


def _are_boundaries(file: RowFile, labels: str, human: Human) -> bool:
    if file.are_documents or labels != "auto":
        return labels == "boundary" and not file.are_documents
    are_positions = human is None and are_word_positions(file.keys)
    require(
        are_positions is not None,
        f"{file.name}: the labels may be classes or positions of words. Add --labels classes or "
        "--labels boundary.",
    )
    return bool(are_positions)
