"""M4GT-Bench (Wang et al., 2024). It pools Task 8's splits, so its ids repeat or are null."""

from collections.abc import Collection, Sequence

from tasklab.benchmarks.semeval.tracks import LANGUAGES
from tasklab.data.formats.records import Record
from tasklab.data.layout import Layout


def _is_pooled(found: Collection[str], records: Sequence[Record]) -> bool:
    ids = {str(fields.get("id")) for _, fields in records} - {"None", "", "nan"}
    sources = {str(fields.get("source")).casefold() for _, fields in records}
    return len(found) == len(HEADERS) and len(ids) < len(records) and sources <= LANGUAGES.keys()


HEADERS = ("text", "label", "model", "source", "id")
LAYOUT = Layout("M4GT", HEADERS, confirms=_is_pooled, has_ids=False)
