"""RAID (Dugan et al., 2024)."""

from collections.abc import Collection

from tasklab.data.layout import Fields, Layout


def _columns(fields: Fields, where: str) -> Fields:
    # All texts on one title share `source_id`, and a text's attacked copies `adv_source_id`.
    group = fields.get("source_id") or fields.get("adv_source_id")
    return {"text": fields.get("generation"), "source": fields.get("domain"), "group": group}


def _is_raid(found: Collection[str], _: object) -> bool:
    return "adv_source_id" in found or set(found) == {"id", "generation"}  # The test file.


LAYOUT = Layout("RAID", ("generation",), _columns, _is_raid)
