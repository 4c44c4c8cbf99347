"""From the paths that a user names to documents, with what is known of who wrote them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tasklab.data.boundaries import USUAL_CLASSES, are_plainly_positions, read_boundaries, word_ends
from tasklab.data.labels import read_sides, say_readings
from tasklab.data.names import as_integer
from tasklab.data.reader import Reader
from tasklab.data.rows import Row, RowFile
from tasklab.data.sides import forget_labels, forget_plain_folders
from tasklab.data.task import HUMAN
from tasklab.errors import require


@dataclass(frozen=True)
class Document:
    id: int | str
    file: str
    text: str
    machine_from: int | None = None
    """Where labelled: the character at which a machine takes over, or past the end for none."""
    group: str | None = None

    @property
    def is_machine(self) -> bool:
        return self.machine_from is not None and self.machine_from <= len(self.text)


def collect(
    reader: Reader, lists: Sequence[Sequence[str]], labels: str, human: str | None
) -> list[list[Document]]:
    """The documents of each list of locations. One that is named twice in a list is there once."""
    # A shell's `*.docx` also matches the lock that Word keeps beside an open file.
    wanted = [name for names in lists for name in names if not Path(name).name.startswith("~$")]
    files = {file.name: file for file in reader.read(*dict.fromkeys(wanted))}
    boundaries = _read_labels(list(files.values()), labels, human)
    collected = []
    for names in lists:
        documents = (
            _document(row, files[name], files[name] in boundaries)
            for name in names
            if name in files
            for row in files[name].rows
        )
        collected.append(list({(d.file, d.id): d for d in documents}.values()))
    return collected


def _read_labels(files: list[RowFile], labels: str, human: str | None) -> list[RowFile]:
    """Returns the files whose labels are positions of words."""
    for file in files:
        if labels == "none":
            forget_labels(file)
        forget_plain_folders(file, human)
    boundaries = [file for file in files if _are_boundaries(file, labels, human)]
    for file in boundaries:
        read_boundaries(file)
    read_sides([file for file in files if file not in boundaries], human)
    say_readings(files)
    return boundaries


def _document(row: Row, file: RowFile, is_boundary: bool) -> Document:
    start = None
    if row.label is not None and is_boundary:
        start = [-1, *word_ends(row.text)][row.label] + 1
    elif row.label is not None:
        start = len(row.text) + 1 if row.label == HUMAN else 0
    if file.are_documents:
        return Document(row.where, row.where, row.text, start, row.group)
    return Document(row.id, file.name, row.text, start, row.group)


def _are_boundaries(file: RowFile, labels: str, human: str | None) -> bool:
    if file.are_documents or not file.is_labelled:
        return False
    if labels != "auto":
        return labels == "boundary"
    numbers = {as_integer(row.label) for row in file.rows}
    whole = [number for number in numbers if number is not None]
    if human is not None or len(whole) < len(numbers) or max(whole) < USUAL_CLASSES:
        return False
    require(
        are_plainly_positions(file.rows),
        f"{file.name}: the labels run to {max(whole)}, so they may be classes or positions of "
        "words. Add --labels classes or --labels boundary.",
    )
    return True
