"""From a table's records to rows: which columns hold the text, the id, the label and the rest."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.data.formats.documents import check_text
from tasklab.data.formats.parsers import has_typed_values, is_on_disk, read_records
from tasklab.data.formats.records import Record, cell, column_name, value_in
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
from tasklab.util.hashing import text_key

_SIDES = {"human_text": "human", "machine_text": "machine"}
COLUMNS = ("id", "text", "label", "model", "source", "group", *_SIDES)

Columns = Mapping[str, str | None] | Sequence[tuple[str, str]]
"""Our name for a column, and a file's name for it. Several files may each have their own."""
Fields = dict[str, Any]
Numbered = tuple[int, Record]
"""A record, with its position in its file."""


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


@dataclass
class ColumnOptions:
    layouts: Sequence[Layout]
    """Those to recognise."""
    columns: Columns = ()
    extras: Collection[str] = ()
    """Further columns to keep where a file has them, beside its layout's. `spans` is parsed."""
    needs_text: bool = True
    """If not, a missing text is an empty one."""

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


class TableColumns:
    """The columns of one file, as the records at its top show them. It makes rows of records."""

    def __init__(self, options: ColumnOptions, name: str, top: Sequence[Record]) -> None:
        require(top, f"{name} holds no rows.")
        self._gold, layout = _labels_beside(options, name, top)
        top = [(where, self._with_gold(fields)) for where, fields in top]
        written = {column for _, fields in top for column in fields}
        fitting = (one for one in options.layouts if written >= set(one.headers))
        layout = layout or next((one for one in fitting if one.confirms(written, top)), None)
        columns = written | set(layout.columns(top[0][1], top[0][0]) if layout else ())
        self.name, self.layout, self.columns = name, layout, columns

        # From our name for a column to the file's.
        names = {ours: ours for ours in options.known}
        names |= {} if "text" in columns else {"text": dict(options.mapped).get("text", "text")}
        names |= {ours: theirs for ours, theirs in reversed(options.mapped) if theirs in written}
        if layout and not layout.has_ids and names["id"] == "id":
            names["id"] = ""
        extras = (*(layout.slices if layout else ()), *options.extras)
        self._extras = {n: names.get(n, n) for n in extras if names.get(n, n) in columns}
        self._absent = {names.get(name, name) for name in extras} - columns
        self._spans = self._extras.pop("spans", "")
        self._names, self._needs_text = names, options.needs_text
        self._has_typed_ids = has_typed_values(name)
        self._spellings: dict[tuple[str, Key], str] = {}

        pair = [names[column] for column in _SIDES]
        has_own_text = names["text"] in columns and not (names["text"] == "text" and "text" in pair)
        self._pair = pair if columns >= set(pair) and not has_own_text else []
        self._flags = _flag_columns(written, top, names["label"])
        self._writers = [c for c in ("label_name", "generator") if c in written]
        self._origins = [c for c in (names["source"], "src", "author") if c in written]

        def is_filled(column: str) -> bool:
            return any(fields.get(column) not in (None, "") for _, fields in top)

        # In a file of pairs of which one side is read, `model` is the machine side's.
        has_models = names["model"] in columns and columns.isdisjoint(pair)
        # Where every row has spans, they say more surely than a model's name who wrote it.
        if self._spans and all(fields.get(self._spans) not in (None, "") for _, fields in top):
            has_models = False
        self.label: str | None = names["label"]
        if not (self._pair or is_filled(names["label"])):
            self.label = next(iter(self._flags), names["model"] if has_models else None)
        self.labels_are_models = self.label == names["model"] != names["label"]
        self.has_ids = is_filled(names["id"]) or "id" in columns - written

    def rows(self, numbered: Iterable[Numbered]) -> list[Row]:
        records = [(n, (where, self._completed(where, fields))) for n, (where, fields) in numbered]
        rows = []
        for row_id, (position, (where, fields)) in zip(self._ids(records), records, strict=True):
            if self._pair:
                for side, own in self._sides(fields):
                    rows.append(self._row(f"{row_id}-{side}", own, where, position))
            else:
                rows.append(self._row(row_id, fields, where, position))
        return rows

    def require_known_columns(self, numbered: Iterable[Numbered]) -> None:
        """In JSON a key may first come late, and the rows before it have been used by then."""
        for _, (where, fields) in numbered:
            for name in self._absent.intersection(fields):
                raise UserError(f"{where}: earlier rows lack {name!r}. Add it to the first row.")

    def group_and_size(self, record: Record) -> tuple[str | None, int]:
        """A record's group, and how many rows it holds. This is much quicker than making them."""
        fields = self._completed(*record)
        size = len(list(self._sides(fields))) if self._pair else 1
        return as_name(value_in(fields, self._names["group"])), size

    def _with_gold(self, fields: Fields) -> Fields:
        return self._gold.get(str(fields.get("id")), {}) | fields if self._gold else fields

    def _completed(self, where: str, fields: Fields) -> Fields:
        fields = self._with_gold(fields)
        return self.layout.columns(fields, where) | fields if self.layout else fields

    def _row(self, row_id: int | str, fields: Fields, where: str, position: int) -> Row:
        label = value_in(fields, self.label) if self.label else None
        text = self._text(fields, where)
        spans = _spans(value_in(fields, self._spans), text, where)
        if spans is not None and not self.label:
            label = int(bool(spans))
        return Row(
            id=row_id,
            text=text,
            label=_SIDES.get(self._names["text"]) if label is None else label,
            model=self._name(fields, "model"),
            source=self._name(fields, "source"),
            group=self._name(fields, "group"),
            where=where,
            position=position,
            extras={ours: as_name(value_in(fields, name)) for ours, name in self._extras.items()},
            claims=tuple(self._claims(fields)),
            spans=spans,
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
            f"{where}: there is no column {name!r}, only {listed_columns(fields)}. Name the one "
            "that holds the text (dataset.columns.text=NAME, or --column text=NAME).",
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

    def _ids(self, records: Sequence[Numbered]) -> list[int | str]:
        """Without any, the records' positions."""
        if not self.has_ids:
            return [position for position, _ in records]
        written = [(where, value_in(fields, self._names["id"])) for _, (where, fields) in records]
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
                raise repeated_id(where, ids[-1], places[str(ids[-1])])
            places[str(ids[-1])] = where
        return ids


def _flag_columns(columns: Collection[str], top: Sequence[Record], label: str) -> dict[str, bool]:
    """For each column of yes and no that is named for a side: whether yes means machine."""
    return {
        column: means
        for column in sorted(columns)
        # A bare `human` or `ai` may be a judge's guess, so it counts only if it is named.
        if column.startswith("is") or column.endswith("generated") or column == label
        if (means := yes_means_machine(column)) is not None
        if any(label_key(fields.get(column)) in YES | NO for _, fields in top)
    }


def _labels_beside(
    options: ColumnOptions, name: str, top: Sequence[Record]
) -> tuple[dict[str, Fields], Layout | None]:
    """By id, the labels that a benchmark keeps in a second file, if that has every row's."""
    if is_on_disk(name) and top[0][1].keys() == {"id", "text"}:
        for layout in options.layouts:
            for path in filter(Path.is_file, layout.label_files(Path(name).expanduser())):
                gold = {str(f.get("id")): f for _, f in read_records(path, options.headers)}
                if all(str(fields.get("id")) in gold for _, fields in top):
                    return gold, layout
    return {}, None


def _spans(written: Any, text: str, where: str) -> list[list[int]] | None:
    """A table holds the list as JSON."""
    if written is None:
        return None
    with suppress(TypeError, ValueError):
        pairs = json.loads(written) if isinstance(written, str) else written
        spans: Any = [[as_integer(start), as_integer(end)] for start, end in pairs]
        if all(0 <= start < end <= len(text) for start, end in spans):
            return list(spans)
    raise UserError(
        f"{where}: `spans` must list the machine's passages as [start, end], each within the "
        f"text's {len(text):,} characters. If the column means something else, rename it."
    )


def repeated_id(where: str, row_id: object, first: str) -> UserError:
    return UserError(f"{where}: the id {row_id!r} is already used ({first}). Give each its own.")


def listed_columns(columns: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(columns)[:12] if name)
