"""The one reader, for datasets and for every verb: files of rows, documents and folders."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tasklab.data import authorship
from tasklab.data.cells import cell, listed, rows_of
from tasklab.data.formats import HUB_PREFIX, STANDARD_INPUT, has_typed_values, read_records
from tasklab.data.formats.decoding import MAX_FILE_BYTES
from tasklab.data.formats.documents import READERS, documents_in, read_document
from tasklab.data.formats.in_memory import InMemory
from tasklab.data.formats.records import Record, column_name, suffix_of
from tasklab.data.layout import Layout
from tasklab.data.names import as_name, label_key, names_a_machine
from tasklab.data.rows import Row, RowFile
from tasklab.errors import UserError, require
from tasklab.util.console import printable, say

COLUMNS = ("id", "text", "label", "model", "source", "group", "human_text", "machine_text")
Columns = Mapping[str, str | None] | Sequence[tuple[str, str]]
"""Our name for a column, and a file's name for it. Several files may each have their own."""

Location = str | Path


@dataclass
class Reader:
    """It reads each file on its own terms. Labels stay as written: see `labels.py`."""

    layouts: Sequence[Layout]
    """Those to recognise: nearly always `benchmarks.LAYOUTS`."""
    columns: Columns = ()
    extras: Collection[str] = ()
    """Further columns to keep."""
    needs_text: bool = True
    may_lack_text: bool = False
    """A missing text is then an empty one."""
    problems: list[str] | None = None
    """If given, a file that cannot be read is put here, and the rest go on."""
    slices: Collection[str] = ()
    """Columns to break scores down by, where a file has them, beside its layout's."""
    is_lenient: bool = False
    """It is one of several readers, so a mapped column may be in another's file."""
    skipped: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        pairs = self.columns.items() if isinstance(self.columns, Mapping) else self.columns
        self._mapped = [(ours, column_name(theirs)) for ours, theirs in pairs if theirs]
        self._known = list(dict.fromkeys([*COLUMNS, *self.extras]))
        for ours, _ in self._mapped:
            require(
                ours in self._known,
                f"{ours!r} cannot be mapped. Columns: {', '.join(self._known)}.",
            )
        self._found: dict[str, set[str]] = {}

    @property
    def headers(self) -> set[str]:
        of_layouts = (name for layout in self.layouts for name in layout.headers)
        return {*self._known, *(theirs for _, theirs in self._mapped), *of_layouts}

    def name_for(self, ours: str) -> str:
        return next((theirs for mapped, theirs in self._mapped if mapped == ours), ours)

    def read(self, *locations: Location) -> list[RowFile]:
        """All the files of a command at once, since a mapped column need be in only one."""
        files = []
        for given in locations:
            location = os.fspath(given)
            with self._noting_problems():
                files.append(self._read(location))
        if not self.is_lenient:
            self.require_columns([self])
        return files

    def inputs(self, locations: Sequence[Location]) -> list[Path]:
        """Every file that reading these may open. Empty unless all are on disk."""
        if not all(is_on_disk(p) for p in locations if isinstance(p, str)):
            return []
        paths = [Path(os.path.expanduser(str(location))) for location in locations]
        files = filter(Path.is_file, paths)
        beside = (p for path in files for layout in self.layouts for p in layout.label_files(path))
        return [*paths, *filter(Path.is_file, beside)]

    @staticmethod
    def require_columns(readers: Sequence["Reader"], slices: Sequence[str] = ()) -> None:
        """Each column that the user named must be in some file that these have read."""
        first, found = readers[0], {c for r in readers for has in r._found.values() for c in has}
        for ours, theirs in (
            [*first._mapped, *(("a slice", name) for name in slices)] if first._found else ()
        ):
            if theirs not in found:
                raise first._no_column(next(iter(first._found)), ours, theirs)

    def _read(self, location: str) -> RowFile:
        # Path.expanduser raises on Word's `~$essay.docx`.
        path = Path(os.path.expanduser(location))
        if is_on_disk(location):
            require(path.exists(), f"{location} does not exist. Check the path.")
            if path.is_dir():
                return self._folder(location, path)
            if suffix_of(location) in READERS:
                row = Row(_as_text(location), read_document(path), where=_as_text(location))
                return RowFile(location, [row], are_documents=True)
            require(
                not is_too_large(location),
                f"{location} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a sample "
                "(dataset.limit), or split it. `predict` and `evaluate` take any size.",
            )
        return self.from_records(read_records(location, self.headers), location)

    def _folder(self, location: str, folder: Path) -> RowFile:
        """A sub-folder's name is the label of the documents in it. Loose ones have none."""
        documents, others = documents_in(folder)
        for path in others:
            self.skipped.append(f"Skipped {path}: it is no document ({', '.join(READERS)}).")
            say(printable(self.skipped[-1]))
        require(documents, f"The folder {location} holds no {', '.join(READERS)} file.")
        rows = []
        for path in documents:
            *above, _ = parts = path.relative_to(folder).parts
            telling = [name for name in above if names_a_machine(label_key(name)) is not None]
            label = next(iter(telling or above), None)
            with self._noting_problems():
                text = read_document(path)
                rows.append(Row(_as_text("/".join(parts)), text, label, where=_as_text(path)))
        names = [row.label for row in rows]
        said = authorship.witness("folder", names, [None] * len(rows))
        return RowFile(location, rows, witnesses=[said] if said else [], are_documents=True)

    def from_records(self, source: Iterable[Record], name: str) -> RowFile:
        records = list(source)
        require(records, f"{name} holds no rows.")
        records, layout = self._laid_out(records, name)
        found = self._found[name] = {column for _, fields in records for column in fields}
        names = {ours: ours for ours in self._known}
        names |= {ours: theirs for ours, theirs in reversed(self._mapped) if theirs in found}
        if layout:
            records = [(at, layout.columns(fields, at) | fields) for at, fields in records]
            names |= {} if layout.has_ids or names["id"] != "id" else {"id": ""}
        if self.needs_text and names["text"] == "text" and "text" not in records[0][1]:
            for ours, theirs in self._mapped:
                if ours == "text" and not layout:
                    raise self._no_column(name, ours, theirs)
        pairs = rows_of(
            records,
            names,
            extras=self.extras,
            needs_text=self.needs_text,
            may_lack_text=self.may_lack_text,
            has_typed_ids=has_typed_values(name),
        )
        require(pairs, f"{name} holds no rows.")
        rows = [row for row, _ in pairs]
        if slices := [n for n in (*(layout.slices if layout else ()), *self.slices) if n in found]:
            for row, fields in pairs:
                row.slices = {n: as_name(cell(fields, n, lenient=True)) or None for n in slices}
        file = RowFile(name, rows, layout=layout.name if layout else None)
        file.human_labels = layout.human_labels if layout else file.human_labels
        file.has_ids = any(fields.get(names["id"]) not in (None, "") for _, fields in records)
        file.witnesses = list(_witnesses(pairs, names, found))
        return file

    def layout_of(self, records: Sequence[Record]) -> Layout | None:
        found = {column for _, fields in records for column in fields}
        return next((layout for layout in self.layouts if layout.fits(found, records)), None)

    def _laid_out(self, records: list[Record], name: str) -> tuple[list[Record], Layout | None]:
        """With the labels that a benchmark keeps in a second file, if that has every row's."""
        if is_on_disk(name) and records[0][1].keys() == {"id", "text"}:
            for layout in self.layouts:
                for path in filter(Path.is_file, layout.label_files(Path(name).expanduser())):
                    labels = {str(f.get("id")): f for _, f in read_records(path, self.headers)}
                    if all(str(fields.get("id")) in labels for _, fields in records):
                        return [(at, labels[str(f["id"])] | f) for at, f in records], layout
        return records, self.layout_of(records)

    def _no_column(self, name: str, ours: str, theirs: str) -> UserError:
        has = listed(self._found[name])
        return UserError(f"{name} has no column {theirs!r} to read as {ours}. It has: {has}.")

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except UserError as problem:
            if self.problems is None:
                raise
            self.problems.append(str(problem))


def is_on_disk(location: str) -> bool:
    return not (
        isinstance(location, InMemory)
        or location == STANDARD_INPUT
        or location.startswith(HUB_PREFIX)
    )


def is_too_large(location: Location) -> bool:
    """To be read whole. Packed text takes at least three times its size."""
    path = Path(os.path.expanduser(location))
    size = path.stat().st_size if is_on_disk(os.fspath(location)) and path.is_file() else 0
    return size * (3 if path.suffix.casefold() == ".gz" else 1) > MAX_FILE_BYTES


def _as_text(path: Location) -> str:
    """A file's name may hold bytes that are no character."""
    return os.fsencode(path).decode(errors="replace")


def _witnesses(
    pairs: Sequence[tuple[Row, Mapping[str, object]]], names: Mapping[str, str], found: set[str]
) -> Iterator[authorship.Witness]:
    labels = [row.label for row, _ in pairs]
    if names["text"] in ("human_text", "machine_text"):
        side = names["text"].removesuffix("_text")
        yield authorship.Witness(names["text"], [side] * len(pairs), [side != "human"] * len(pairs))
        return
    if "machine_text" in found and labels[0] is None:
        return  # The model is that of the other side, which is not being read.
    columns: dict[str, list[object]] = {
        "model": [row.model for row, _ in pairs],
        "source": [row.source for row, _ in pairs],
    }
    others = ("generator", *authorship.FLAG_COLUMNS, *authorship.ORIGIN_COLUMNS)
    for name in others:
        if name in found and name not in names.values():
            columns[name] = [cell(fields, name, lenient=True) for _, fields in pairs]
    for name, values in columns.items():
        if said := authorship.witness(name, values, labels):
            yield said
