"""One answer for one detector and document, which `predict` and `scan` both give."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from tasklab.data.rows import Row
from tasklab.detectors.base import Predictor
from tasklab.detectors.description import Abstention, Scope
from tasklab.text.prose import MUCH, Prose, own_prose, shared_shingles
from tasklab.text.segments import count_words

LEFT_OUT = {
    "references": "references",
    "quotation": "long quotations",
    "repeat": "repeated text",
    "shared": "text that other documents have too",
    "code": "code",
    "table": "tables",
}


def prose_of(rows: Sequence[Row], *, is_whole: bool, is_first_piece: bool = True) -> list[Prose]:
    """What is judged of documents that are handed in together."""
    if is_whole:
        return [Prose(row.text, hidden_words=row.markup.hidden_words) for row in rows]
    # Wording that documents share is left out only in a small batch, such as one class's essays.
    # The short last piece of a large corpus is not such a batch.
    shared = shared_shingles([row.text for row in rows] if is_first_piece else [])
    return [own_prose(row.text, row.markup, shared) for row in rows]


def abstentions_of(proses: Sequence[Prose], scope: Scope | None) -> list[Abstention | None]:
    """Without a scope, every text is judged."""
    if scope is None:
        return [None] * len(proses)
    outside = scope.abstentions([prose.text for prose in proses])
    return [why if p.is_prose() else "not_prose" for p, why in zip(proses, outside, strict=True)]


def judged_rows(
    scorer: Predictor,
    proses: Sequence[Prose],
    reasons: Sequence[Abstention | None],
    threshold: float | None = None,
    *,
    judge_all: bool = False,
) -> list[dict[str, Any]]:
    """Offsets count the characters of the whole text. `threshold` replaces the detector's own."""
    texts = [prose.text for prose in proses]
    rows = scorer.prediction_rows(texts, range(len(texts)), reasons, threshold, judge_all=judge_all)
    for row, prose in zip(rows, proses, strict=True):
        if row.get("passages"):
            row["passages"] = [
                passage | {"start": start, "end": end}
                for passage in row["passages"]
                for start, end in prose.spans_in_whole(passage["start"], passage["end"])
            ]
        if "passages" in row or prose.left_out or prose.hidden_words:
            row |= left_out_keys(prose)
    return rows


def left_out_keys(prose: Prose) -> dict[str, Any]:
    return {
        "left_out": [part._asdict() for part in prose.left_out],
        "left_out_share": prose.left_out_share,
        "hidden_words": prose.hidden_words,
    }


def passages_in_words(row: Mapping[str, Any]) -> list[str]:
    if not (count := len(row.get("passages") or ())):
        return []
    where = "one passage" if count == 1 else f"{count:,} passages"
    return [f"{row['machine_share']:.0%} of the judged words read like a machine's, in {where}."]


def left_out_in_words(row: Mapping[str, Any], text: str) -> list[str]:
    words = Counter[str]()
    for part in row.get("left_out", ()):
        words[LEFT_OUT[part["kind"]]] += count_words(text[part["start"] : part["end"]])
    words["hidden text"] = row.get("hidden_words", 0)
    listed = ", ".join(f"{kind} ({count:,} words)" for kind, count in words.items() if count)
    lines = [f"Left out: {listed}."] if listed else []
    if (share := row.get("left_out_share", 0)) > MUCH and not row.get("abstained"):
        lines.append(f"That is {share:.0%} of the document, and the verdict covers only the rest.")
    return lines
