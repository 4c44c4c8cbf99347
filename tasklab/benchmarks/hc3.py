"""HC3 (Guo et al., 2023): for each question, a list of answers by people and one by ChatGPT."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.benchmarks.base import Benchmark, fetch_url, hub_url
from tasklab.data.columns import Fields, Layout
from tasklab.errors import UserError
from tasklab.util.hashing import text_key
from tasklab.util.settings import FLAG, setting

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


@dataclass
class Hc3(Benchmark):
    """It has no splits of its own."""

    chinese: bool = setting(False, "Download HC3-Chinese.", FLAG)

    name = "hc3"
    layout = LAYOUT

    def stems(self) -> Mapping[str, Sequence[str]]:
        return {"train": ["all", "train"]}

    def fetch(self, split: str, folder: Path) -> list[str]:
        dataset = "Hello-SimpleAI/HC3-Chinese" if self.chinese else "Hello-SimpleAI/HC3"
        return fetch_url(hub_url(dataset, "all.jsonl"), folder)

    def _download_name(self) -> str:
        return "hc3-chinese" if self.chinese else "hc3"
