"""From what `--on` names to corpora, and their labels as a detector needs them."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tasklab.benchmarks import BENCHMARKS, LAYOUTS, benchmark_named
from tasklab.data import reader
from tasklab.data.boundaries import BOUNDARY
from tasklab.data.formats import is_row_file
from tasklab.data.formats.documents import documents_in
from tasklab.data.labels import (
    Human,
    Labelled,
    are_word_positions,
    names_classes,
    read_labels,
    require_labels,
)
from tasklab.data.reader import (
    Columns,
    Layout,
    Reader,
    RowFile,
    is_on_disk,
    require_columns,
)
from tasklab.errors import require
from tasklab.record.schema import Data
from tasklab.util.console import printable, say
from tasklab.util.files import file_digest, short_name
from tasklab.util.hashing import digest, texts_digest

# As Spark, Dask and the hub name the parts of one table.
_PART = re.compile(r"^part[-.]\d|-\d+-of-\d+")


@dataclass
class NamedCorpus:
    name: str
    file: RowFile
    human: Human = None
    _digests: dict[object, str] = field(default_factory=dict)

    @property
    def origin(self) -> str:
        name = self.file.name
        return os.path.abspath(os.path.expanduser(name)) if is_on_disk(name) else f"{name}"

    @property
    def benchmark(self) -> str | None:
        layout = self.file.layout.name.casefold() if self.file.layout else None
        return layout if layout in BENCHMARKS else None

    def suits(self, trained_on: Data) -> bool:
        """Whether its labels may be of the detector's kind: classes, or positions of words."""
        are_positions = self.human is None and are_word_positions(self.file.keys)
        return are_positions in (None, trained_on.task == BOUNDARY.kind)

    def labelled_for(self, trained_on: Data, *, binary: bool) -> Labelled:
        """A detector that names generators is scored as binary where the labels name others."""
        file, task = self.file, trained_on.evaluation().task
        require_labels(file)
        if task == BOUNDARY:
            whole = f"{file.name} labels whole texts, and this detector finds boundaries."
            require(self.suits(trained_on), whole)
        binary = task != BOUNDARY and (binary or task.is_binary or not names_classes(file, task))
        options: dict[str, Any] = {"binary": binary, "trained_as": trained_on.label_map}
        return read_labels([file], None if binary else task, self.human, **options)[0]

    def digest(self, labelled: Labelled) -> str:
        """Of a file that is streamed, its bytes stand for all rows after the first piece."""
        key = labelled.task, labelled.reading
        if key not in self._digests:
            rows = next(labelled.pieces()) if self.file.streamed else labelled.rows
            content = [[r.id, r.label, r.model, r.source, r.group, r.extras or None] for r in rows]
            files = [[file_digest(path), labelled.label_map] for path in self.file.streamed]
            texts = texts_digest(row.text for row in rows)
            self._digests[key] = digest([content, texts, files, self.benchmark])
        return self._digests[key]


class _Place(NamedTuple):
    name: str
    shards: tuple[str, ...]
    layouts: Sequence[Layout] = LAYOUTS


def find_corpora(
    given: Sequence[tuple[str | None, str]], columns: Columns, by: Sequence[str], human: Human
) -> list[NamedCorpus]:
    """`given` has each one's name, if it was given one, and where it is."""
    places: dict[tuple[str, ...], _Place] = {}
    for name, location in given:
        for place in _places(location):
            is_one = place.shards == (location,) or not os.path.isdir(os.path.expanduser(location))
            title = place.name if not name else name if is_one else f"{name}/{place.name}"
            places[place.shards] = place._replace(name=title)
    counts = Counter(place.name for place in places.values())
    names = [
        name if counts[name] == 1 else "/".join(Path(shards[0]).parts[-2:])
        for name, shards, _ in places.values()
    ]
    require(len(set(names)) == len(names), "Two corpora have one name. Name them: --on NAME=FILE.")
    common = Reader(LAYOUTS, columns, ["attack", *by], streams_above=reader.LARGE_BYTES)
    files = [replace(common, layouts=p.layouts).read_shards(p.shards) for p in places.values()]
    slices = [("a slice", name) for name in by if name not in dict(common.mapped)]
    require_columns(files, [*common.mapped, *slices])
    return [NamedCorpus(name, file, human) for name, file in zip(names, files, strict=True)]


def named(word: str) -> tuple[str | None, str]:
    """`NAME=FILE`, unless a file is called that."""
    name, equals, location = word.partition("=")
    return (name, location) if equals and name and not os.path.exists(word) else (None, word)


def _places(location: str) -> Iterator[_Place]:
    path = Path(os.path.expanduser(location))
    name, _, split = location.partition(":")
    if not is_on_disk(location):
        yield _Place(f"{location}", (location,))
    elif not os.path.exists(path) and (benchmark := benchmark_named(name)):
        split = split or ("test" if "test" in benchmark.stems() else "train")
        split = "gold" if split == "test" and "gold" in benchmark.stems() else split
        require(shards := benchmark.locations(split), benchmark.absence(split))
        yield _Place(location, tuple(shards), benchmark.reader().layouts)
    elif tables := _tables_in(path):
        yield from (_Place(short_name(str(table)), (str(table),)) for table in tables)
    else:
        yield _Place(short_name(location), (location,))


def _tables_in(folder: Path) -> list[Path]:
    """Each is a corpus. Empty if the folder is one corpus, of documents or of a table's parts."""
    documents, others = documents_in(folder) if os.path.isdir(folder) else ([], [])
    tables = [file for file in others if file.parent == folder and is_row_file(file.name)]
    are_parts = all(_PART.search(file.name) for file in tables)
    if are_parts or any(document.parent != folder for document in documents):
        return []
    for file in sorted({*documents, *others} - {*tables}):
        say(printable(f"Skipped {file}: each corpus in {folder} is a file of rows at its top."))
    of_labels = {path for file in tables for layout in LAYOUTS for path in layout.label_files(file)}
    return [file for file in tables if file not in of_labels]
