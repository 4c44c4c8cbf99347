"""From what `--on` names to corpora, and their labels as a detector needs them."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from tasklab.benchmarks import BENCHMARKS, LAYOUTS
from tasklab.benchmarks.semeval.dataset import SemEval
from tasklab.benchmarks.semeval.tracks import TRACKS
from tasklab.data import sides
from tasklab.data.boundaries import USUAL_CLASSES, are_plainly_positions, read_boundaries
from tasklab.data.formats import is_row_file
from tasklab.data.labels import read_known_classes, read_sides, require_labels
from tasklab.data.large import Pieces
from tasklab.data.names import MACHINE_NAMES, as_integer, label_key
from tasklab.data.reader import Columns, Reader, is_on_disk
from tasklab.data.rows import RowFile
from tasklab.data.task import BINARY, HUMAN, Task
from tasklab.errors import require
from tasklab.util.files import file_digest, short_name
from tasklab.util.hashing import digest, texts_digest

Reading = tuple[Task, Callable[[RowFile], object]]
"""The task that is scored, and what gives a piece its labels."""


@dataclass
class Data:
    name: str
    pieces: Pieces
    human: str | None = None

    @property
    def origin(self) -> str:
        return str(self.pieces.locations[0])

    @cached_property
    def benchmark(self) -> str | None:
        layout = (self.pieces.overview().layout or "").casefold()
        return layout if layout in BENCHMARKS else None

    def digest(self, reading: Reading) -> str:
        """Of a file that is streamed, its bytes stand for its texts."""
        reading[1](file := self.pieces.overview())
        content = [[r.id, r.label, r.model, r.source, r.group, r.slices] for r in file.rows]
        return digest(
            [
                content,
                texts_digest(row.text for row in file.rows),
                self._file_digests,
                self.benchmark,
            ]
        )

    def reading(self, task: Task, *, binary: bool) -> Reading:
        """A detector that names generators is scored as binary where the labels name others."""
        file = self.pieces.overview()
        require(
            sides.says_who_wrote(file),
            f"{file.name} has no labels. Add --column label=NAME, or use `predict`.",
        )
        if task.kind != BINARY.kind:
            numbers = {as_integer(row.label) for row in file.rows}
            require(
                None not in numbers and max(n or 0 for n in numbers) >= USUAL_CLASSES,
                f"{file.name} labels whole texts, and this detector finds boundaries.",
            )
            return task, read_boundaries
        require(
            self.human is not None or not are_plainly_positions(file.rows),
            f"{file.name}: the labels look like subtask C's positions, and this detector labels "
            "whole texts. If they are classes, add --human LABEL.",
        )
        if not (binary or task.is_binary or self.human) and _names_classes(file, task):
            return task, partial(_read_generators, task=task)
        return BINARY, self._read_sides

    def _read_sides(self, file: RowFile) -> None:
        read_sides([file], self.human)
        require_labels(file)

    @cached_property
    def _file_digests(self) -> list[str]:
        large = self.pieces.locations if self.pieces.is_streamed else ()
        return [file_digest(Path(location).expanduser()) for location in large]


def _names_classes(file: RowFile, task: Task) -> bool:
    """Numbers count only if no `model` says that they stand for other generators."""
    keys, known = sides.keys_of(file), set(map(label_key, task.classes))
    if not keys - {0, 1, "human", *MACHINE_NAMES}:
        return False
    if all(isinstance(key, str) for key in keys):
        return keys <= known
    if all(row.model for row in file.rows):
        return {label_key(row.model) for row in file.rows} <= known
    return keys <= set(range(len(task.classes)))


def _read_generators(file: RowFile, task: Task) -> None:
    """Another file may number the same generators in another way."""
    if all(row.model and as_integer(row.label) is not None for row in file.rows):
        sides.require_agreement(file, {HUMAN})
        for row in file.rows:
            row.label = row.model
    read_known_classes(file, task)
    require_labels(file)


def find_corpora(
    given: Sequence[tuple[str | None, str]], columns: Columns, by: Sequence[str], human: str | None
) -> list[Data]:
    """`given` has each one's name, if it was given one, and where it is."""
    found: dict[tuple[str, ...], str] = {}
    for name, location in given:
        for default, locations in _expanded(location):
            is_one = locations == [location] or not os.path.isdir(os.path.expanduser(location))
            found[tuple(locations)] = (
                default if not name else name if is_one else f"{name}/{default}"
            )
    counts = Counter(found.values())
    names = [
        n if counts[n] == 1 else f"{Path(p[0]).parent.name}/{Path(p[0]).name}"
        for p, n in found.items()
    ]
    require(len(set(names)) == len(names), "Two corpora have one name. Name them: --on NAME=FILE.")
    readers = (Reader(LAYOUTS, columns, slices=["attack", *by], is_lenient=True) for _ in found)
    corpora = [Data(n, Pieces(r, p), human) for n, r, p in zip(names, readers, found, strict=True)]
    for data in corpora:
        data.pieces.overview()
    Reader.require_columns([data.pieces.reader for data in corpora], by)
    return corpora


def named(word: str) -> tuple[str | None, str]:
    """`NAME=FILE`, unless a file is called that."""
    name, equals, location = word.partition("=")
    return (name, location) if equals and name and not os.path.exists(word) else (None, word)


def _expanded(location: str) -> Iterator[tuple[str, list[str]]]:
    path = Path(os.path.expanduser(location))
    name, _, split = location.partition(":")
    if not is_on_disk(location):
        yield f"{location}", [location]
    elif not path.exists() and name in TRACKS:
        yield location, SemEval(name).locations(split or "test")
    elif not path.exists() and name in BENCHMARKS:
        benchmark = BENCHMARKS[name]()
        split = split or ("test" if "test" in benchmark.stems() else "train")
        require(locations := benchmark.locations(split), benchmark.absence(split))
        yield location, locations
    elif files := [
        file for file in sorted(path.glob("[!.~]*")) if file.is_file() and is_row_file(file.name)
    ]:
        of_labels = {p for file in files for layout in LAYOUTS for p in layout.label_files(file)}
        yield from ((short_name(str(f)), [str(f)]) for f in files if f not in of_labels)
    else:
        yield short_name(location), [location]
