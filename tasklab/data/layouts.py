"""The layouts of known benchmarks, recognised by their columns and put under our names."""

import ast
import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from tasklab.data.formats.records import Record
from tasklab.data.names import HUMAN_NAMES, label_key
from tasklab.data.tracks import language_of
from tasklab.errors import UserError
from tasklab.support.hashing import text_key

Fields = dict[str, Any]

HEADERS = ("generation", "adv_source_id", "src", "human_answers", "chatgpt_answers")
"""Columns that show a table's header to be a benchmark's."""

_MAGE_SOURCE = re.compile(
    r"(?P<domain>.+?)_(?:human|machine_(?:(?:continuation|topical|specified)_)?(?P<model>.+)"
    r"|(?P<unseen>gpt4.*|human_para))",
    re.IGNORECASE,
)
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


@dataclass(frozen=True)
class Layout:
    name: str
    fits: Callable[[Collection[str], Sequence[Record]], bool]
    """Given a file's column names and its records."""
    columns: Callable[[Fields, str], Fields]
    """What a record holds, under our names."""
    human_labels: tuple[int, ...] = (0,)
    """What may mean human, where labels are numbers. The file's other columns decide."""
    has_ids: bool = True


def recognise(found: Collection[str], records: Sequence[Record]) -> Layout | None:
    return next((layout for layout in _LAYOUTS if layout.fits(found, records)), None)


def _is_raid(found: Collection[str], _: Sequence[Record]) -> bool:
    is_test_file = set(found) == {"id", "generation"}
    return is_test_file or ("generation" in found and "adv_source_id" in found)


def _raid(fields: Fields, _: str) -> Fields:
    # All texts on one title share `source_id`, and a text's attacked copies `adv_source_id`.
    group = fields.get("source_id") or fields.get("adv_source_id")
    return {"text": fields.get("generation"), "source": fields.get("domain"), "group": group}


def _mage_source(fields: Fields) -> re.Match[str] | None:
    return _MAGE_SOURCE.fullmatch(str(fields.get("src")).strip())


def _is_mage(found: Collection[str], records: Sequence[Record]) -> bool:
    return "src" in found and any(_mage_source(fields) for _, fields in records)


def _mage(fields: Fields, _: str) -> Fields:
    if not (parts := _mage_source(fields)):
        return {}
    return {"source": parts["domain"], "model": parts["model"] or parts["unseen"] or "human"}


def _hc3(fields: Fields, where: str) -> Fields:
    question = fields.get("question")
    return {
        "human_text": _answers(fields.get("human_answers"), where),
        "machine_text": _answers(fields.get("chatgpt_answers"), where),
        "model": "chatgpt",
        "group": f"question-{text_key(str(question)).hex()}" if question else None,
    }


def _answers(cell: Any, where: str) -> Any:
    """A table holds a list as JSON, or as Python or NumPy prints one."""
    if not isinstance(cell, str):
        return [] if cell is None else cell
    if not cell.lstrip().startswith("["):
        return [cell] if cell.strip() else []
    try:
        return json.loads(cell)
    except ValueError:
        pass
    try:
        if _STRING.sub("", cell).strip("[], \r\n"):
            raise ValueError("something stands between the strings")
        return [ast.literal_eval(string) for string in _STRING.findall(cell)]
    except (ValueError, SyntaxError) as error:
        raise UserError(f"{where}: the answers are not a whole list of quoted texts.") from error


def _detectrl(fields: Fields, _: str) -> Fields:
    # `llm_type` is filled on human rows too.
    is_human = label_key(fields.get("label")) in HUMAN_NAMES
    return {"model": "human" if is_human else fields.get("llm_type")}


def _is_m4gt(found: Collection[str], records: Sequence[Record]) -> bool:
    """It has Task 8's columns and sources, but pools the splits, so its ids repeat or are null."""
    if set(found) != {"text", "label", "model", "source", "id"}:
        return False
    ids = {str(fields["id"]) for _, fields in records if fields.get("id") not in (None, "")}
    is_known = all(language_of(str(fields.get("source"))) for _, fields in records)
    return is_known and len(ids - {"nan"}) < len(records)


_LAYOUTS = (
    Layout("RAID", _is_raid, _raid),
    Layout("MAGE", _is_mage, _mage, human_labels=(1, 0)),
    Layout("HC3", lambda found, _: "human_answers" in found and "chatgpt_answers" in found, _hc3),
    Layout("DetectRL", lambda found, _: "llm_type" in found and "label" in found, _detectrl),
    Layout("M4GT", _is_m4gt, lambda *_: {}, has_ids=False),
)
