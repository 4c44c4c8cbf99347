"""HC3 (Guo et al., 2023): for each question, a list of answers by people and one by ChatGPT."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from tasklab.data.layout import Fields, Layout
from tasklab.errors import UserError
from tasklab.util.hashing import text_key

_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


def _columns(fields: Fields, where: str) -> Fields:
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
    with suppress(ValueError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError):
        if not _STRING.sub("", cell).strip("[], \r\n"):
            return [ast.literal_eval(string) for string in _STRING.findall(cell)]
    raise UserError(f"{where}: the answers are not a whole list of quoted texts.")


LAYOUT = Layout("HC3", ("human_answers", "chatgpt_answers"), _columns)
