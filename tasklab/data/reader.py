"""From a file, a folder or a frame to rows. Their labels stay as written: see labels.py."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.data import formats
from tasklab.data.formats.documents import (
    MAX_FILE_BYTES,
    READERS,
    check_text,
    documents_in,
    read_document,
)
from tasklab.data.formats.records import (
    InMemory,
    Record,
    cell,
    column_name,
    require_path,
    suffix_of,
    value_in,
)
from tasklab.data.names import (
    HUMAN_NAMES,
    MACHINE_NAMES,
    NO,
    YES,
    Key,
    as_integer,
    as_name,
    label_key,
    yes_means_machine,
)
from tasklab.data.rows import Claim, Row
from tasklab.errors import UserError, require
from tasklab.util.console import printable, progress, say
from tasklab.util.hashing import text_key

_SIDES = {"human_text": "human", "machine_text": "machine"}
COLUMNS = ("id", "text", "label", "model", "source", "group", *_SIDES)
PIECE_ROWS = 20_000
LARGE_BYTES = 256 << 20
"""The `streams_above` of commands that never need all rows at once."""
FOLDER = "folder"
"""Stands for the label column where documents are labelled by their sub-folders."""
_MOST_LABELS = 100_000

Columns = Mapping[str, str | None] | Sequence[tuple[str, str]]
"""Our name for a column, and a file's name for it. Several files may each have their own."""
Fields = dict[str, Any]


@dataclass(frozen=True)
class Layout:
    """How a benchmark's files are recognised, and put under our names for columns."""

    name: str
    headers: Collection[str]
    """The columns that such a file must have."""
    columns: Callable[[Fields, str], Fields] = lambda fields, where: {}
    """What a record holds, under our names."""
    confirms: Callable[[Collection[str], Sequence[Record]], bool] = lambda columns, records: True
    """Where `headers` are common names: whether a file with these columns and records is one."""
    human_labels: tuple[int, ...] = (0,)
    """What may mean human, where labels are numbers. The `model` column decides."""
    has_ids: bool = True
    slices: tuple[str, ...] = ()
    """Further columns, by whose values scores are broken down."""
    label_files: Callable[[Path], Sequence[Path]] = lambda path: ()
    """Where a file without labels may have them, by id."""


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
class Reader:
    layouts: Sequence[Layout]
    """Those to recognise."""
    columns: Columns = ()
    extras: Collection[str] = ()
    """Further columns to keep where a file has them, beside its layout's."""
    needs_text: bool = True
    """If not, a missing text is an empty one."""
    streams_above: int | None = None
    """A file of more bytes is read a piece at a time. Unset, one that is too large is refused."""
    problems: list[str] | None = None
    """If given, a file that cannot be read is put here, and the rest go on."""
    skipped: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require(not isinstance(self.columns, str), 'Give the columns as {"text": "essay"}.')
        pairs = self.columns.items() if isinstance(self.columns, Mapping) else self.columns
        self.mapped = [(ours, column_name(theirs)) for ours, theirs in pairs if theirs]
        self.known = list(dict.fromkeys([*COLUMNS, *self.extras]))
        for ours, _ in self.mapped:
            choices = ", ".join(self.known)
            require(ours in self.known, f"{ours!r} cannot be mapped. Columns: {choices}.")
        of_layouts = (name for layout in self.layouts for name in layout.headers)
        self.headers = {*self.known, *(theirs for _, theirs in self.mapped), *of_layouts}

    def read(self, *locations: str | Path) -> list[RowFile]:
        """All of a command's files at once, since a mapped column need be in only one of them."""
        files = []
        for given in locations:
            with self._noting_problems():
                files.append(self.read_shards([os.fspath(given)]))
        require_columns(files, self.mapped)
        return files

    def from_records(self, name: str, records: Iterable[Record]) -> RowFile:
        table = _Table(self, name, every := list(records))
        return table.file.holding(table.rows(every))

    def read_shards(self, shards: Sequence[str]) -> RowFile:
        """One location, or the parts of one table."""
        name = shards[0]
        # Path.expanduser raises on Word's `~$essay.docx`.
        path = Path(os.path.expanduser(name))
        if is_on_disk(name):
            require_path(name)
            require(path.exists(), f"{name} does not exist. Check the path.")
            if path.is_dir() and (documents_in(path)[0] or not formats.row_files_in(path)):
                return self._folder(name, path)
            if suffix_of(name) in READERS and not formats.is_table(path, self.headers):
                row = Row(_as_text(name), read_document(path), where=_as_text(name))
                return RowFile(name, lambda: [[row]], FOLDER)

        def records() -> Iterator[Record]:
            return chain.from_iterable(formats.read_records(s, self.headers) for s in shards)

        paths = [Path(os.path.expanduser(shard)) for shard in shards if is_on_disk(shard)]
        paths = formats.row_files_in(path) if paths and path.is_dir() else paths
        # Packed text takes at least three times its size.
        size = sum(p.stat().st_size * (3 if p.suffix.casefold() == ".gz" else 1) for p in paths)
        if size <= (self.streams_above or MAX_FILE_BYTES):
            return self.from_records(name, records())
        require(
            self.streams_above,
            f"{name} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB. Use a sample "
            "(dataset.limit), or split it. `predict` and `evaluate` take any size.",
        )
        table = _Table(self, name, list(islice(records(), PIECE_ROWS)))
        return replace(table.file, read=lambda: table.stream(records()), streamed=paths)

    def _folder(self, name: str, folder: Path) -> RowFile:
        """A document's label is the name of its sub-folder. Loose ones have none."""
        documents, others = documents_in(folder)
        for path in others:
            self.skipped.append(f"Skipped {path}: it is no document ({', '.join(READERS)}).")
            say(printable(self.skipped[-1]))
        require(documents, f"The folder {name} holds no {', '.join(READERS)} file.")
        places = [path.relative_to(folder).parts for path in documents]
        # In 2024/human/ and 2024/gpt4/, the second level is the one that names writers.
        level = next((p.index(name) for p in places for name in _human_among(p[:-1])), 0)
        rows = []
        for path, parts in zip(documents, places, strict=True):
            label = next(chain(_human_among(parts[:-1]), parts[level:-1]), None)
            with self._noting_problems():
                text = read_document(path)
                rows.append(Row(_as_text("/".join(parts)), text, label, where=_as_text(path)))
        return RowFile(name, lambda: [rows], FOLDER)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except UserError as problem:
            if self.problems is None:
                raise
            self.problems.append(str(problem))


class _Table:
    """Makes rows of one file's records. Those at its top show which columns it has."""

    def __init__(self, reader: Reader, name: str, opening: Sequence[Record]) -> None:
        require(opening, f"{name} holds no rows.")
        self._truth, layout = _labels_beside(reader, name, opening)
        opening = self._with_truth(opening)
        present = {column for _, fields in opening for column in fields}
        fitting = (one for one in reader.layouts if present >= set(one.headers))
        layout = layout or next((one for one in fitting if one.confirms(present, opening)), None)
        columns = present | set(layout.columns(opening[0][1], opening[0][0]) if layout else ())
        names = {ours: ours for ours in reader.known}
        names |= {} if "text" in columns else {"text": dict(reader.mapped).get("text", "text")}
        names |= {ours: theirs for ours, theirs in reversed(reader.mapped) if theirs in present}
        if layout and not layout.has_ids and names["id"] == "id":
            names["id"] = ""
        extras = (*(layout.slices if layout else ()), *reader.extras)
        self._extras = {n: names.get(n, n) for n in extras if names.get(n, n) in columns}
        self._names, self._layout, self._needs_text = names, layout, reader.needs_text
        self._has_typed_ids = formats.has_typed_values(name)
        self._spellings: dict[tuple[str, Key], str] = {}

        pair = [names[column] for column in _SIDES]
        has_own_text = names["text"] in columns and not (names["text"] == "text" and "text" in pair)
        self._pair = pair if columns >= set(pair) and not has_own_text else []
        flags = {
            column: means
            for column in sorted(present)
            if (means := yes_means_machine(column)) is not None
            and any(label_key(fields.get(column)) in YES | NO for _, fields in opening)
        }
        # A bare `human` or `ai` may be a judge's guess, so it counts only if it is named.
        self._flags = {
            column: means
            for column, means in flags.items()
            if column.startswith("is") or column.endswith("generated") or column == names["label"]
        }
        self._writers = [c for c in ("label_name", "generator") if c in present]
        self._origins = [c for c in (names["source"], "src", "author") if c in present]

        def is_filled(column: str) -> bool:
            return any(fields.get(column) not in (None, "") for _, fields in opening)

        # In a file of pairs of which one side is read, `model` is the machine side's.
        has_models = names["model"] in columns and columns.isdisjoint(pair)
        self._side = _SIDES.get(names["text"])
        self._label: str | None = names["label"]
        if not (self._pair or is_filled(names["label"])):
            self._label = next(iter(self._flags), names["model"] if has_models else None)
        is_implied = self._label == names["model"] != names["label"]
        has_ids = is_filled(names["id"]) or "id" in columns - present
        self.file = RowFile(name, list, self._label, is_implied, columns, layout, has_ids)

    def stream(self, records: Iterator[Record]) -> Iterator[list[Row]]:
        start, seen = 0, np.empty(0, np.int64)
        while piece := list(islice(records, PIECE_ROWS)):
            rows = self.rows(piece, start)
            # Hashes, because millions of ids would not fit in memory.
            ids = np.array([hash(str(row.id)) for row in rows], np.int64)
            for row in compress(rows, seen.searchsorted(ids) != seen.searchsorted(ids, "right")):
                raise _repeated(row.where, row.id, "earlier in the file")
            start, seen = start + len(piece), np.sort(np.append(seen, ids), kind="stable")
            yield rows

    def rows(self, records: Sequence[Record], start: int = 0) -> list[Row]:
        records = self._with_truth(records)
        if layout := self._layout:
            records = [(at, layout.columns(fields, at) | fields) for at, fields in records]
        rows = []
        numbered = enumerate(zip(self._ids(records, start), records, strict=True), start)
        for position, (row_id, (where, fields)) in numbered:
            if self._pair:
                for side, own in self._sides(fields):
                    rows.append(self._row(f"{row_id}-{side}", own, where, position))
            else:
                rows.append(self._row(row_id, fields, where, position))
        require(rows or start, f"{self.file.name} holds no rows.")
        return rows

    def _with_truth(self, records: Sequence[Record]) -> Sequence[Record]:
        truth = self._truth
        return (
            [(at, truth.get(str(f.get("id")), {}) | f) for at, f in records] if truth else records
        )

    def _row(self, row_id: int | str, fields: Fields, where: str, position: int) -> Row:
        label = value_in(fields, self._label) if self._label else None
        return Row(
            id=row_id,
            text=self._text(fields, where),
            label=self._side if label is None else label,
            model=self._name(fields, "model"),
            source=self._name(fields, "source"),
            group=self._name(fields, "group"),
            where=where,
            position=position,
            extras={ours: as_name(value_in(fields, name)) for ours, name in self._extras.items()},
            claims=tuple(self._claims(fields)),
        )

    def _sides(self, fields: Fields) -> Iterator[tuple[str, Fields]]:
        """M4 and HC3 keep the human's and the machine's answers to one prompt in one record."""
        names = self._names
        group = value_in(fields, names["group"])
        if group is None:
            group = f"pair-{text_key(str(fields.get(self._pair[0]))).hex()}"
        for side, column in zip(_SIDES.values(), self._pair, strict=True):
            known = fields | {names["group"]: group, "label": side}
            known |= {names["model"]: "human", names["label"]: "human"} if side == "human" else {}
            if type(answers := fields.get(column)) is list:
                for number, answer in enumerate(answers):
                    yield f"{side}-{number}", known | {names["text"]: answer}
            else:
                yield side, known | {names["text"]: answers}

    def _text(self, fields: Fields, where: str) -> str:
        name = self._names["text"]
        text = cell(fields, name)
        if isinstance(text, str):
            check_text(text, where)
            return str(text)
        if text is None and not self._needs_text:
            return ""
        require(
            name in fields,
            f"{where}: there is no column {name!r}, only {_listed(fields)}. Name the one that "
            "holds the text (dataset.columns.text=NAME, or --column text=NAME).",
        )
        require(
            type(text) in (int, float),
            f"{where}: the text is {'missing' if text is None else 'not a string'}. Give the row "
            "a text, or remove it.",
        )
        return str(text)

    def _name(self, fields: Fields, ours: str) -> str | None:
        """As it was first spelt, so that `Prompt 1` and `prompt 1` count together."""
        if fields.get(self._names[ours]) is None:
            return None
        name = as_name(value_in(fields, self._names[ours]))
        return name and self._spellings.setdefault((ours, label_key(name)), name)

    def _claims(self, fields: Fields) -> Iterator[Claim]:
        for column, means in self._flags.items():
            if (key := label_key(fields.get(column))) in YES or key in NO:
                yield Claim(column, key, (key in YES) == means)
        for column in self._writers + self._origins:
            key = label_key(fields.get(column))
            # A source called `ai` may be a topic, and an author a person.
            if key in HUMAN_NAMES or (key in MACHINE_NAMES and column in self._writers):
                yield Claim(column, key, key in MACHINE_NAMES)

    def _ids(self, records: Sequence[Record], start: int) -> Sequence[int | str]:
        """Without any, the records' positions."""
        if not self.file.has_ids:
            return range(start, start + len(records))
        written = [(where, value_in(fields, self._names["id"])) for where, fields in records]
        # In a table, ids are numbers only if all are: one "007" keeps its neighbour "12" text.
        is_typed = self._has_typed_ids
        are_numbers = not is_typed and all(as_integer(value) is not None for _, value in written)
        ids: list[int | str] = []
        places: dict[str, str] = {}
        for where, value in written:
            if value is None:
                raise UserError(f"{where}: the row has no id, though others have. Add one.")
            row_id = value if isinstance(value, str) and not are_numbers else as_integer(value)
            if row_id is None:
                raise UserError(f"{where}: the id {value!r} is not a whole number or a string.")
            ids.append(row_id if is_typed or are_numbers else str(row_id).strip())
            if str(ids[-1]) in places:
                raise _repeated(where, ids[-1], places[str(ids[-1])])
            places[str(ids[-1])] = where
        return ids


def require_columns(files: Sequence[RowFile], wanted: Iterable[tuple[str, str]]) -> None:
    """Each column that the user named, with its purpose, must be in one of the files."""
    tables = [file for file in files if not file.are_documents]
    for purpose, column in wanted if tables else ():
        require(
            any(column in file.columns for file in tables),
            f"{tables[0].name} has no column {column!r} to read as {purpose}. It has: "
            f"{_listed(tables[0].columns)}.",
        )


def is_on_disk(location: str) -> bool:
    is_named = location == formats.STANDARD_INPUT or location.startswith(formats.HUB_PREFIX)
    return not (isinstance(location, InMemory) or is_named)


def _labels_beside(
    reader: Reader, name: str, records: Sequence[Record]
) -> tuple[dict[str, Fields], Layout | None]:
    """By id, the labels that a benchmark keeps in a second file, if that has every row's."""
    if is_on_disk(name) and records[0][1].keys() == {"id", "text"}:
        for layout in reader.layouts:
            for path in filter(Path.is_file, layout.label_files(Path(name).expanduser())):
                truth = {str(f.get("id")): f for _, f in formats.read_records(path, reader.headers)}
                if all(str(fields.get("id")) in truth for _, fields in records):
                    return truth, layout
    return {}, None


def _human_among(folders: Iterable[str]) -> Iterator[str]:
    return (name for name in folders if label_key(name) in HUMAN_NAMES)


def _repeated(where: str, row_id: object, first: str) -> UserError:
    return UserError(f"{where}: the id {row_id!r} is already used ({first}). Give each its own.")


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(columns)[:12] if name)


def _as_text(path: str | Path) -> str:
    """A file's name may hold bytes that are no character."""
    return os.fsencode(path).decode(errors="replace")
