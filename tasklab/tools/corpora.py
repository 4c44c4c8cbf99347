"""From what `evaluate --on` names to corpora: files, folders and benchmarks' splits."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tasklab.benchmarks import LAYOUTS, benchmark_named, benchmark_of
from tasklab.data import reader
from tasklab.data.columns import Layout
from tasklab.data.formats.documents import documents_in
from tasklab.data.formats.parsers import is_on_disk, is_row_file
from tasklab.data.formats.records import column_name
from tasklab.data.labels import Labelled
from tasklab.data.reader import Columns, Reader, RowFile, require_columns, require_existing
from tasklab.errors import require
from tasklab.tools.naming import name_and_rest
from tasklab.util.console import printable, say
from tasklab.util.files import file_digest, short_name
from tasklab.util.hashing import digest, texts_digest

# As Spark, Dask and the hub name the parts of one table.
_PART = re.compile(r"^part[-.]\d|-\d+-of-\d+")


@dataclass
class NamedCorpus:
    name: str
    file: RowFile
    leaderboard: str | None
    """The benchmark whose test split it is, if that takes submissions."""
    _digests: dict[object, str] = field(default_factory=dict)

    def has_spans(self) -> bool:
        return any(row.spans is not None for row in next(self.file.pieces()))

    def digest(self, labelled: Labelled) -> str:
        """Of a file that is streamed, its bytes stand for all rows after the first piece."""
        key = labelled.task, labelled.reading
        if key not in self._digests:
            rows = next(labelled.pieces()) if self.file.streamed else labelled.rows
            content = [[r.id, r.label, r.model, r.source, r.group, r.extras or None] for r in rows]
            content += [[r.id, r.spans] for r in rows if r.spans is not None]
            files = [[file_digest(path), labelled.label_map] for path in self.file.streamed]
            texts = texts_digest(row.text for row in rows)
            self._digests[key] = digest([content, texts, files, benchmark_of(self.file)])
        return self._digests[key]


class Place(NamedTuple):
    """Where a corpus is, before it is read."""

    name: str
    shards: tuple[str, ...]
    layouts: Sequence[Layout] = LAYOUTS
    leaderboard: str | None = None


def find_corpora(on: Sequence[str] | Mapping[str, str], folder: Path | None) -> list[Place]:
    """`folder` holds a benchmark's files."""
    places: dict[tuple[str, ...], Place] = {}
    given = on.items() if isinstance(on, Mapping) else map(name_and_rest, on)
    for name, location in given:
        is_folder = os.path.isdir(os.path.expanduser(location))
        for place in _places(location, folder):
            is_one = place.shards == (location,) or not is_folder
            title = place.name if not name else name if is_one else f"{name}/{place.name}"
            places[place.shards] = place._replace(name=title)
    counts = Counter(place.name for place in places.values())
    names = [
        name if counts[name] == 1 else "/".join(Path(shards[0]).parts[-2:])
        for name, shards, *_ in places.values()
    ]
    require(len(set(names)) == len(names), "Two corpora have one name. Name them: --on NAME=FILE.")
    return [place._replace(name=name) for name, place in zip(names, places.values(), strict=True)]


def open_corpora(places: Sequence[Place], columns: Columns, by: Sequence[str]) -> list[NamedCorpus]:
    """`by` are further columns to slice by."""
    by = list(map(column_name, by))
    extras = ["attack", "spans", *by]
    common = Reader(LAYOUTS, columns, extras, streams_above=reader.LARGE_BYTES)
    files = [replace(common, layouts=p.layouts).read_shards(p.shards) for p in places]
    slices = [("a slice", name) for name in by if name not in dict(common.mapped)]
    require_columns(files, [*common.mapped, *slices])
    return [NamedCorpus(p.name, file, p.leaderboard) for p, file in zip(places, files, strict=True)]


def _places(location: str, folder: Path | None) -> Iterator[Place]:
    path = Path(os.path.expanduser(location))
    name, _, split = location.partition(":")
    if not is_on_disk(location):
        yield Place(f"{location}", (location,))
    elif not os.path.exists(path) and (benchmark := benchmark_named(name, folder)):
        split = split or ("test" if "test" in benchmark.stems() else "train")
        gold = (
            benchmark.locations("gold") if split == "test" and "gold" in benchmark.stems() else []
        )
        require(shards := gold or benchmark.locations(split), benchmark.absence(split))
        leaderboard = name if split == "test" and benchmark.submission([], {}) else None
        yield Place(location, tuple(shards), benchmark.reader().layouts, leaderboard)
    elif tables := _tables_in(path):
        yield from (Place(short_name(str(table)), (str(table),)) for table in tables)
    else:
        require_existing(location)
        yield Place(short_name(location), (location,))


def _tables_in(folder: Path) -> list[Path]:
    """Each is a corpus. Empty if the folder is one corpus, of documents or of a table's parts."""
    documents, others = documents_in(folder) if os.path.isdir(folder) else ([], [])
    tables = [file for file in others if file.parent == folder and is_row_file(file.name)]
    are_parts = all(_PART.search(file.name) for file in tables)
    if are_parts or any(document.parent != folder for document in documents):
        return []
    for file in sorted({*documents, *others} - {*tables}):
        say(printable(f"Skipped {file}: only the files of rows directly in {folder} are read."))
    of_labels = {path for file in tables for layout in LAYOUTS for path in layout.label_files(file)}
    return [file for file in tables if file not in of_labels]
