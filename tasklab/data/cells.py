"""From a file's records to rows: their texts, ids and the two sides of a pair."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tasklab.data.formats.decoding import check_text
from tasklab.data.formats.records import BrokenCell, Record
from tasklab.data.names import as_integer, as_name, in_one_spelling
from tasklab.data.rows import Row
from tasklab.errors import UserError
from tasklab.util.hashing import text_key

Fields = Mapping[str, Any]


def rows_of(
    records: Sequence[Record],
    names: Mapping[str, str],
    *,
    extras: Collection[str],
    needs_text: bool,
    may_lack_text: bool,
    has_typed_ids: bool,
) -> list[tuple[Row, Fields]]:
    """Each row, with the fields that it came from. `names` has the file's name for each of ours."""
    found = []
    ids = _ids(records, names["id"], has_typed_ids)
    for record_id, (where, whole) in zip(ids, records, strict=True):
        for side, fields in _sides(whole, names, where):
            is_blank = not needs_text or (may_lack_text and cell(fields, names["text"]) is None)
            row = Row(
                id=f"{record_id}-{side}" if side else record_id,
                text="" if is_blank else _text(fields, names["text"], where),
                label=_value(fields, names["label"]),
                model=as_name(_value(fields, names["model"])),
                source=as_name(_value(fields, names["source"])),
                group=as_name(_value(fields, names["group"])),
                where=where,
                extras={ours: _value(fields, names[ours]) for ours in extras} or None,
            )
            found.append((row, fields))
    for column in ("model", "source"):
        named = [row for row, _ in found if getattr(row, column)]
        spellings = in_one_spelling(getattr(row, column) for row in named)
        for row, spelling in zip(named, spellings, strict=True):
            setattr(row, column, spelling)
    return found


def cell(fields: Fields, name: str, *, lenient: bool = False) -> Any:
    """With `lenient`, a cell whose value is lost is only empty."""
    value = fields.get(name)
    if isinstance(value, BrokenCell):
        if lenient:
            return None
        raise UserError(value.problem)
    return None if isinstance(value, float) and math.isnan(value) else value


def listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(names)[:12] if name)


def _value(fields: Fields, name: str) -> Any:
    """A value other than the text: None if it is blank."""
    value = cell(fields, name) if name else None
    return None if isinstance(value, str) and not value.strip() else value


def _sides(fields: Fields, names: Mapping[str, str], where: str) -> Iterator[tuple[str, Fields]]:
    """M4 and HC3 keep the human's and the machine's answers to one prompt in one record."""
    columns = {side: names[f"{side}_text"] for side in ("human", "machine")}
    is_asked_for = names["text"] == "text" and "text" in columns.values()
    has_own_text = names["text"] in fields and not is_asked_for
    if has_own_text or not all(column in fields for column in columns.values()):
        yield "", fields
        return
    group = _value(fields, names["group"])
    if group is None:
        group = f"pair-{text_key(str(fields[columns['human']])).hex()}"
    for side, column in columns.items():
        known = {names["group"]: group, "label": side}
        known |= {names["model"]: "human"} if side == "human" else {}
        answers = fields[column]
        if type(answers) is not list:
            yield side, {**fields, **known, names["text"]: answers}
            continue
        for number, answer in enumerate(answers):
            yield f"{side}-{number}", {**fields, **known, names["text"]: answer}


def _text(fields: Fields, name: str, where: str) -> str:
    if name not in fields:
        raise UserError(
            f"{where}: there is no column {name!r}, only {listed(fields)}. Name the one that "
            "holds the text (dataset.columns.text=NAME, or --column text=NAME)."
        )
    text = cell(fields, name)
    if type(text) in (int, float):
        return str(text)
    if not isinstance(text, str):
        found = "missing" if text is None else "not a string"
        raise UserError(f"{where}: the text is {found}. Give the row a text, or remove it.")
    check_text(text, where)
    return str(text)


def _ids(records: Sequence[Record], name: str, are_typed: bool) -> list[int | str]:
    """Without any, the records' positions."""
    written = [(where, _value(fields, name)) for where, fields in records]
    if all(value is None for _, value in written):
        return list(range(len(records)))
    # In a table, ids are numbers only if all of them are: one "007" keeps its neighbour "12" text.
    are_numbers = not are_typed and all(as_integer(value) is not None for _, value in written)
    ids: list[int | str] = []
    seen: dict[str, str] = {}
    for where, value in written:
        if value is None:
            raise UserError(f"{where}: the row has no id, though others have. Add one.")
        row_id = value if isinstance(value, str) and not are_numbers else as_integer(value)
        if row_id is None:
            raise UserError(f"{where}: the id {value!r} is neither a whole number nor a string.")
        ids.append(row_id if are_typed or are_numbers else str(row_id).strip())
        if str(ids[-1]) in seen:
            raise UserError(
                f"{where}: the id {ids[-1]!r} is already used ({seen[str(ids[-1])]}). Give each "
                "row its own id."
            )
        seen[str(ids[-1])] = where
    return ids
