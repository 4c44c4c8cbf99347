"""From a file, a folder or a frame to rows. Their labels stay as written: see labels.py."""

import heapq
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tasklab.data.columns import (
    ColumnOptions,
    Layout,
    Numbered,
    TableColumns,
    listed_columns,
    repeated_id,
)
from tasklab.data.columns import Columns as Columns
from tasklab.data.formats.documents import MAX_FILE_BYTES, READERS, documents_in, read_document
from tasklab.data.formats.parsers import is_on_disk, is_table, read_records, row_files_in
from tasklab.data.formats.records import Record, require_path, suffix_of
from tasklab.data.names import HUMAN_NAMES, Key, label_key
from tasklab.data.rows import Row
from tasklab.errors import UserError, require
from tasklab.util.console import printable, progress, say
from tasklab.util.hashing import text_key

PIECE_ROWS = 20_000
LARGE_BYTES = 256 << 20
"""The `streams_above` of commands that never need all rows at once."""
FOLDER = "folder"
"""Stands for the label column where documents are labelled by their sub-folders."""
_MOST_LABELS = 100_000
# So many records show the columns of a file that is sampled.
_TOP_ROWS = 5000


class Sampling(NamedTuple):
    """Take whole groups as a file is read, so that it is never held whole."""

    rows: int
    seed: int
    from_bytes: int
    """A smaller file is read whole."""


@dataclass(eq=False)
class RowFile:
    """The rows at one location. Those of a large file are read anew each time they are needed."""

    name: str
    read: Callable[[], Iterable[list[Row]]]
    label_column: str | None = None
    """Where the labels come from: a column, or FOLDER."""
    labels_are_models: bool = False
    """There is no label column, and `model` stands in for it."""
    columns: Collection[str] = ()
    layout: Layout | None = None
    has_ids: bool = True
    streamed: Sequence[Path] = ()
    """The files, if they are too large to hold."""
    is_sample: bool = False

    @property
    def are_documents(self) -> bool:
        return self.label_column == FOLDER

    def pieces(self) -> Iterator[list[Row]]:
        for rows in self.read():
            yield from (rows[at : at + PIECE_ROWS] for at in range(0, len(rows), PIECE_ROWS))

    @cached_property
    def rows(self) -> list[Row]:
        return list(chain.from_iterable(self.read()))

    @cached_property
    def examples(self) -> list[Row]:
        """A row for each combination of label, model and claims: all that labels are read from."""
        examples: dict[Any, Row] = {}
        rows = chain.from_iterable(self.read())
        for row in progress(rows, desc="Reading", unit=" rows") if self.streamed else rows:
            if (kind := (str(row.label), row.model, row.claims)) not in examples:
                examples[kind] = replace(row, text="")
                require(len(examples) <= _MOST_LABELS, f"{row.where}: too many different labels.")
        return list(examples.values())

    @cached_property
    def keys(self) -> set[Key]:
        """The different labels."""
        return {label_key(row.label) for row in self.examples if row.label is not None}

    def holding(self, rows: list[Row]) -> "RowFile":
        return replace(self, read=lambda: [rows], streamed=())


@dataclass
class Reader(ColumnOptions):
    streams_above: int | None = None
    """A file of more bytes is read a piece at a time. Unset, one that is too large is refused."""
    problems: list[str] | None = None
    """If given, a file that cannot be read is put here, and the rest go on."""
    skipped: list[str] = field(default_factory=list)

    def read(self, *locations: str | Path) -> list[RowFile]:
        """All of a command's files at once, since a mapped column need be in only one of them."""
        files = []
        for given in locations:
            with self._noting_problems():
                files.append(self.read_shards([os.fspath(given)]))
        require_columns(files, self.mapped)
        return files

    def from_records(self, name: str, records: Iterable[Record]) -> RowFile:
        table = TableColumns(self, name, every := list(records))
        return _file_of(table, table.rows(enumerate(every)))

    def read_shards(self, shards: Sequence[str], sampling: Sampling | None = None) -> RowFile:
        """One location, or the parts of one table."""
        name = shards[0]
        # Path.expanduser raises on Word's `~$essay.docx`.
        path = Path(os.path.expanduser(name))
        if is_on_disk(name):
            require_existing(name)
            if path.is_dir() and (documents_in(path)[0] or not row_files_in(path)):
                return self._folder(name, path)
            if suffix_of(name) in READERS and not is_table(path, self.headers):
                text, markup = read_document(path)
                row = Row(_as_text(name), text, where=_as_text(name), markup=markup)
                return RowFile(name, lambda: [[row]], FOLDER)

        def records() -> Iterator[Record]:
            return chain.from_iterable(read_records(s, self.headers) for s in shards)

        paths = [Path(os.path.expanduser(shard)) for shard in shards if is_on_disk(shard)]
        paths = row_files_in(path) if paths and path.is_dir() else paths
        # Packed text takes at least three times its size.
        size = sum(p.stat().st_size * (3 if p.suffix.casefold() == ".gz" else 1) for p in paths)
        if sampling and size >= sampling.from_bytes:
            return self._sample(name, records(), sampling)
        if size <= (self.streams_above or MAX_FILE_BYTES):
            return self.from_records(name, records())
        require(
            self.streams_above,
            f"{name} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a sample "
            "(dataset.limit), or split it. `predict` and `evaluate` take any size.",
        )
        table = TableColumns(self, name, top := list(islice(records(), PIECE_ROWS)))
        file = _file_of(table, table.rows(enumerate(top)))
        return replace(file, read=lambda: _stream(table, records()), streamed=paths)

    def _sample(self, name: str, records: Iterator[Record], sampling: Sampling) -> RowFile:
        """Each group gets a random number, and those with the lowest numbers stay."""
        table = TableColumns(self, name, top := list(islice(records, _TOP_ROWS)))
        groups: dict[int, list[Numbered]] = {}
        sizes = Counter[int]()
        highest: list[int] = []  # A heap of the groups' numbers, negated.
        rows, bound = 0, math.inf
        every = progress(chain(top, records), desc="Sampling", unit=" rows")
        for position, record in enumerate(every):
            group, size = table.group_and_size(record)
            number = int.from_bytes(text_key(f"{sampling.seed} {group or (position,)}"))
            if number >= bound:
                continue
            if number not in groups:
                heapq.heappush(highest, -number)
            groups.setdefault(number, []).append((position, record))
            sizes[number] += size
            rows += size
            while rows > sampling.rows and len(groups) > 1:
                bound = number = -heapq.heappop(highest)
                rows -= sizes.pop(number)
                del groups[number]
        file = _file_of(table, table.rows(sorted(chain(*groups.values()))))
        return replace(file, is_sample=bound < math.inf)

    def _folder(self, name: str, folder: Path) -> RowFile:
        """A document's label is the name of its sub-folder. Loose ones have none."""
        documents, others = documents_in(folder)
        for path in others:
            self.skipped.append(f"Skipped {path}: only {', '.join(READERS)} files are read.")
            say(printable(self.skipped[-1]))
        require(documents, f"The folder {name} holds no {', '.join(READERS)} file.")
        places = [path.relative_to(folder).parts for path in documents]
        # In 2024/human/ and 2024/gpt4/, the second level is the one that names writers.
        level = next((p.index(name) for p in places for name in _human_among(p[:-1])), 0)
        rows = []
        for path, parts in zip(documents, places, strict=True):
            label = next(chain(_human_among(parts[:-1]), parts[level:-1]), None)
            with self._noting_problems():
                text, markup = read_document(path)
                row_id, where = _as_text("/".join(parts)), _as_text(path)
                rows.append(Row(row_id, text, label, where=where, markup=markup))
        return RowFile(name, lambda: [rows], FOLDER)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except UserError as problem:
            if self.problems is None:
                raise
            self.problems.append(str(problem))


def _file_of(table: TableColumns, rows: list[Row]) -> RowFile:
    require(rows, f"{table.name} holds no rows.")
    labels = table.label, table.labels_are_models
    return RowFile(table.name, lambda: [rows], *labels, table.columns, table.layout, table.has_ids)


def _stream(table: TableColumns, records: Iterator[Record]) -> Iterator[list[Row]]:
    numbered, seen = enumerate(records), np.empty(0, np.int64)
    while piece := list(islice(numbered, PIECE_ROWS)):
        table.require_known_columns(piece)
        rows = table.rows(piece)
        # Hashes, because millions of ids would not fit in memory.
        ids = np.array([hash(str(row.id)) for row in rows], np.int64)
        for row in compress(rows, seen.searchsorted(ids) != seen.searchsorted(ids, "right")):
            raise repeated_id(row.where, row.id, "earlier in the file")
        seen = np.sort(np.append(seen, ids), kind="stable")
        yield rows


def require_existing(location: str | Path) -> None:
    if is_on_disk(name := os.fspath(location)):
        require_path(name)
        require(os.path.exists(os.path.expanduser(name)), f"{name} does not exist. Check the path.")


def require_columns(files: Sequence[RowFile], wanted: Iterable[tuple[str, str]]) -> None:
    """Each column that the user named, with its purpose, must be in one of the files."""
    tables = [file for file in files if not file.are_documents]
    for purpose, column in wanted if tables else ():
        require(
            any(column in file.columns for file in tables),
            f"{tables[0].name} has no column {column!r} to read as {purpose}. It has: "
            f"{listed_columns(tables[0].columns)}.",
        )


def _human_among(folders: Iterable[str]) -> Iterator[str]:
    return (name for name in folders if label_key(name) in HUMAN_NAMES)


def _as_text(path: str | Path) -> str:
    """A file's name may hold bytes that are no character."""
    return os.fsencode(path).decode(errors="replace")
