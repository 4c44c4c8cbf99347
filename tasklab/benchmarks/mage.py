"""MAGE (Li et al., 2024), in which the label 1 means human."""

import re

from tasklab.data.layout import Fields, Layout

_SOURCE = re.compile(
    r"(?P<domain>.+?)_(?:human|machine_(?:(?:continuation|topical|specified)_)?(?P<model>.+)"
    r"|(?P<unseen>gpt4.*|human_para))",
    re.IGNORECASE,
)


def _columns(fields: Fields, where: str) -> Fields:
    if not (parts := _SOURCE.fullmatch(str(fields.get("src")).strip())):
        return {}
    return {"source": parts["domain"], "model": parts["model"] or parts["unseen"] or "human"}


LAYOUT = Layout(
    "MAGE",
    ("src",),
    _columns,
    lambda _, records: any(_columns(fields, where) for where, fields in records),
    human_labels=(1, 0),
)
