"""From the paths that a user names to documents, with what is known of who wrote them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tasklab.data.boundaries import are_plainly_positions, encode_boundaries, word_ends
from tasklab.data.formats import is_row_source
from tasklab.data.labels import encode_sides
from tasklab.data.reader import Columns, as_integer, read_rows
from tasklab.data.rows import Row, duplicate_key
from tasklab.data.task import HUMAN
from tasklab.data.tracks import GENERATORS
from tasklab.documents.formats import READERS, read_document
from tasklab.errors import UserError, require
from tasklab.support.console import printable, say

# Hidden files, a zip's leftovers, and the lock that Word keeps beside an open file.
_LITTER = (".", "__MACOSX", "~$")


def _path(location: str) -> Path:
    # Path.expanduser raises on Word's `~$essay.docx`.
    return Path(os.path.expanduser(location))


@dataclass(frozen=True)
class Document:
    id: int | str
    file: str
    text: str
    machine_from: int | None = None
    """Where labelled: the character at which a machine takes over, or past the end for none."""

    @cached_property
    def key(self) -> str:
        return duplicate_key(self.text).hex()

    @property
    def is_machine(self) -> bool:
        return self.machine_from is not None and self.machine_from <= len(self.text)


@dataclass
class Collector:
    """A file that cannot be read is put in `problems`, and the rest go on."""

    columns: Columns = field(default_factory=dict)
    labels: str = "auto"
    human: str | None = None
    problems: list[str] = field(default_factory=list)

    def collect(self, locations: Sequence[str]) -> list[Document]:
        documents = []
        for location in dict.fromkeys(file for own in locations for file in self._files(own)):
            try:
                documents += self._read(location)
            except UserError as problem:
                self.problems.append(str(problem))
        return documents

    def _files(self, location: str) -> Iterator[str]:
        folder = _path(location)
        if not folder.is_dir():
            if not folder.name.startswith("~$"):
                yield location
            return
        files = [
            path
            for path in sorted(folder.rglob("*"))
            if not path.is_dir()
            and not any(part.startswith(_LITTER) for part in path.relative_to(folder).parts)
        ]
        others = [path for path in files if path.suffix.casefold() not in READERS]
        if len(others) == len(files):
            self.problems.append(f"The folder {location} holds no {', '.join(READERS)} file.")
        for path in others:
            say(f"Skipped {printable(path)}: in a folder, only {', '.join(READERS)} are read.")
        yield from (str(path) for path in files if path.suffix.casefold() in READERS)

    def _read(self, location: str) -> list[Document]:
        path = _path(location)
        if path.suffix.casefold() in READERS:
            name = os.fsencode(location).decode(errors="replace")
            return [Document(name, name, read_document(path))]
        require(
            is_row_source(location),
            f"{location}: this is no folder, and no kind of file that can be read. Use "
            f"{', '.join(READERS)}, or a file of rows such as .jsonl or .csv.",
        )
        rows = read_rows(location, self.columns, reads_labels=self.labels != "none")
        pairs = zip(rows, self._machine_starts(rows, location), strict=True)
        return [Document(row.id, location, row.text, start) for row, start in pairs]

    def _machine_starts(self, rows: list[Row], location: str) -> Sequence[int | None]:
        if self.labels == "none" or rows[0].label is None:
            return [None] * len(rows)
        if self._are_boundaries(rows, location):
            say(f"{printable(location)}: the labels are read as positions of words.")
            encode_boundaries(rows)
            return [[-1, *word_ends(row.text)][row.label] + 1 for row in rows]
        encode_sides(rows, self.human)
        return [len(row.text) + 1 if row.label == HUMAN else 0 for row in rows]

    def _are_boundaries(self, rows: list[Row], location: str) -> bool:
        if self.labels != "auto":
            return self.labels == "boundary"
        numbers = {as_integer(row.label) for row in rows}
        whole = [number for number in numbers if number is not None]
        if (
            self.human is not None
            or len(whole) < len(numbers)
            or max(whole) < len(GENERATORS.classes)
        ):
            return False
        require(
            are_plainly_positions(rows),
            f"{location}: the labels run to {max(whole)}, so they may be classes or positions of "
            "words. Add --labels classes or --labels boundary.",
        )
        return True
