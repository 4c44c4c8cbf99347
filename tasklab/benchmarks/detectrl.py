"""DetectRL (Wu et al., 2024), which fills `llm_type` on human rows too."""

from tasklab.data.layout import Fields, Layout
from tasklab.data.names import HUMAN_NAMES, label_key


def _columns(fields: Fields, where: str) -> Fields:
    is_human = label_key(fields.get("label")) in HUMAN_NAMES
    return {"model": "human" if is_human else fields.get("llm_type")}


LAYOUT = Layout("DetectRL", ("llm_type", "label"), _columns)
