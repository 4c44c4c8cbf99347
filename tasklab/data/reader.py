"""The one reader of rows, for datasets and for every verb."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tasklab.data.formats import has_typed_values, read_records
from tasklab.data.formats.decoding import MAX_TEXT_CHARACTERS
from tasklab.data.formats.records import BrokenCell, Record, column_name
from tasklab.data.rows import Row
from tasklab.errors import UserError, require
from tasklab.support.hashing import text_key

COLUMNS = ("id", "text", "label", "model", "source", "group", "human_text", "machine_text")
Columns = Mapping[str, str | None]
"""Our name for a column, and the file's name for it."""

_PLAIN_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,30})(?:[.,]0+)?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_HOW_TO_MAP = "(dataset.columns.{0}=NAME, or --column {0}=NAME)"


def read_rows(
    location: str | Path,
    columns: Columns | None = None,
    *,
    needs_text: bool = True,
    reads_labels: bool = True,
    strict: bool = True,
    extras: Collection[str] = (),
    may_lack_text: bool = False,
) -> list[Row]:
    """Rows with their labels as written.

    Without `needs_text`, ids are needed instead. If `strict`, every mapped column must exist. With
    `may_lack_text`, a missing text is an empty one.
    """
    mapped = {ours: column_name(theirs) for ours, theirs in (columns or {}).items() if theirs}
    known = list(dict.fromkeys([*COLUMNS, *extras]))
    for ours in mapped:
        require(ours in known, f"{ours!r} cannot be mapped. Columns: {', '.join(known)}.")
    headers = {mapped.get(ours, ours) for ours in known}
    records = read_records(location, headers)
    if may_lack_text:
        records = _with_text(records, mapped)
    rows = rows_from(
        records, str(location), mapped, needs_text=needs_text, strict=strict, extras=extras
    )
    unlabelled = [row for row in rows if row.label is None]
    if reads_labels and unlabelled and len(unlabelled) < len(rows):
        raise UserError(
            f"{unlabelled[0].where}: the row has no label, though others have. Label it, or "
            "remove it."
        )
    return rows


def _with_text(records: Iterable[Record], mapped: Mapping[str, str]) -> Iterator[Record]:
    name, paired = (mapped.get(ours, ours) for ours in ("text", "machine_text"))
    for where, fields in records:
        is_missing = _cell(fields, name) is None and paired not in fields
        # A mapped column that is absent is a mistake, and must still be named.
        fills = is_missing and (name in fields or "text" not in mapped)
        yield where, fields | {name: ""} if fills else fields


def rows_from(
    records: Iterable[Record],
    name: str,
    mapped: Mapping[str, str],
    *,
    needs_text: bool,
    strict: bool = True,
    extras: Collection[str] = (),
) -> list[Row]:
    names = {ours: ours for ours in (*COLUMNS, *extras)} | dict(mapped)
    rows: list[Row] = []
    pair_sides: list[str | None] = []
    found: set[str] = set()
    for number, (where, fields) in enumerate(records):
        found.update(fields)
        for side, values in _unpair(fields, names, where):
            row_id = _read(values, names["id"])
            require(needs_text or row_id is not None, f"{where}: the row has no id.")
            rows.append(
                Row(
                    id=_Position(number) if row_id is None else _identifier(row_id, where),
                    text=_text(values, names["text"], where) if needs_text else "",
                    label=_read(values, names["label"]),
                    model=as_name(_read(values, names["model"])),
                    source=as_name(_read(values, names["source"])),
                    group=as_name(_read(values, names["group"])),
                    where=where,
                    extras={ours: _read(values, names[ours]) for ours in extras} or None,
                )
            )
            pair_sides.append(side)
    require(rows, f"{name} holds no rows.")
    for ours, theirs in mapped.items():
        require(
            theirs in found or not (strict or ours in found),
            f"{name} has no column {theirs!r} to read as {ours}. It has: {_listed(found)}.",
        )
    _settle_ids(rows, pair_sides, typed=has_typed_values(name))
    return rows


def require_labels(rows: list[Row], name: str | Path) -> None:
    require(
        rows[0].label is not None,
        f"{name} has no labels. Add a `label` column, or name yours {_HOW_TO_MAP.format('label')}.",
    )


def as_integer(value: object) -> int | None:
    """1, 1.0, "1" and "1.0" are all 1. Anything else, "007" and True included, is None."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    if isinstance(value, str):
        plain = _PLAIN_INTEGER.fullmatch(value.strip())
        return int(plain.group(1)) if plain else None
    return value if type(value) is int else None


class _Position(int):
    """The id of a row that has none."""


def _unpair(
    fields: dict[str, Any], names: Mapping[str, str], where: str
) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """M4 keeps a human text and a machine's answer to the same prompt in one row."""
    if names["text"] in fields or not {names["human_text"], names["machine_text"]} <= set(fields):
        yield None, fields
        return
    texts = {side: _text(fields, names[f"{side}_text"], where) for side in ("human", "machine")}
    group = _read(fields, names["group"])
    shared = {names["group"]: f"pair-{text_key(texts['human']).hex()}" if group is None else group}
    for side, text in texts.items():
        writer = {names["model"]: "human"} if side == "human" else {}
        yield side, fields | shared | {names["text"]: text, "label": side} | writer


def _cell(fields: Mapping[str, Any], name: str) -> Any:
    value = fields.get(name)
    if isinstance(value, BrokenCell):
        raise UserError(value.problem)
    return None if isinstance(value, float) and math.isnan(value) else value


def _read(fields: Mapping[str, Any], name: str) -> Any:
    """A value other than the text: None if it is blank."""
    value = _cell(fields, name)
    return None if isinstance(value, str) and not value.strip() else value


def _text(fields: Mapping[str, Any], name: str, where: str) -> str:
    if name not in fields:
        raise UserError(
            f"{where}: there is no column {name!r}, only {_listed(fields)}. Name the one that "
            f"holds the text {_HOW_TO_MAP.format('text')}."
        )
    text = _cell(fields, name)
    if type(text) in (int, float):
        return str(text)
    if not isinstance(text, str):
        found = "missing" if text is None else "not a string"
        raise UserError(f"{where}: the text is {found}. Give the row a text, or remove it.")
    check_text(text, where)
    return str(text)


def check_text(text: str, where: str) -> None:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UserError(
            f"{where}: the text has {len(text):,} characters, and the limit is "
            f"{MAX_TEXT_CHARACTERS:,}. Split it."
        )
    if not text.isascii() and (half := _SURROGATE.search(text)):
        raise UserError(
            f"{where}: the text holds half of a character ({half.group()!a}), as when an emoji "
            "is cut in two. Remove it."
        )


def as_name(value: object) -> str | None:
    if value is None:
        return None
    number = as_integer(value)
    return str(value if number is None else number).strip()


def _identifier(value: object, where: str) -> int | str:
    if isinstance(value, str):
        return value
    number = as_integer(value)
    if number is None:
        raise UserError(f"{where}: the id {value!r} is neither a whole number nor a string.")
    return number


def _settle_ids(rows: list[Row], pair_sides: list[str | None], *, typed: bool) -> None:
    without = [row for row in rows if isinstance(row.id, _Position)]
    if without and len(without) < len(rows):
        raise UserError(f"{without[0].where}: the row has no id, though others have. Add one.")
    # In a table, ids are numbers only if all of them are: one "007" keeps its neighbour "12" text.
    all_numbers = not typed and all(as_integer(row.id) is not None for row in rows)
    seen: dict[str, Row] = {}
    for row, side in zip(rows, pair_sides, strict=True):
        if without:
            row.id = int(row.id)
        elif not typed:
            row.id = (as_integer(row.id) or 0) if all_numbers else str(row.id).strip()
        if side:
            row.id = f"{row.id}-{side}"
        first = seen.setdefault(str(row.id), row)
        if first is not row:
            raise UserError(
                f"{row.where}: the id {row.id!r} is already used ({first.where}). Give each row "
                "its own id."
            )


def _listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(names)[:12] if name)
