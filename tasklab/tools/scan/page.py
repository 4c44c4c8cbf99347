"""A scan's page: each document with its verdict in words, and its text marked."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from scipy.stats import rankdata

from tasklab.reports.table import render_page
from tasklab.tools import judging

VERDICTS = {
    "machine": "Flagged",
    "not_flagged": "Not flagged",
    "uncalibrated": "No verdict",
    "too_short": "Not judged: too short",
    "language": "Not judged: another language",
    "not_prose": "Not judged: too little prose of its own",
}
Judged = Mapping[str, Any]


class MarkedText(NamedTuple):
    text: str
    left_out: str | None
    """Why it was not judged."""
    is_flagged: bool
    score: float | None
    shade: float


def page(rows: Sequence[Judged], texts: Sequence[str], **values: Any) -> str:
    documents = [
        {
            "row": row,
            "verdict": VERDICTS[row["verdict"]],
            "evidence": _evidence(row),
            "left_out": judging.left_out_in_words(row, text),
            "marked": list(_marked(row, text)),
        }
        for row, text in zip(rows, texts, strict=True)
    ]
    return render_page(Path(__file__).with_name("scan.html"), documents=documents, **values)


def _evidence(row: Judged) -> list[str]:
    """Without the percentile, which readers take for the chance that a machine wrote it."""
    if "passages" not in row and row["share"] is not None:
        return [f"{row['share']:.0%} of its sentences score above the threshold."]
    return judging.passages_in_words(row)


def _marked(row: Judged, text: str) -> Iterator[MarkedText]:
    """The whole text, cut wherever its marking changes."""
    sentences = [] if "passages" in row else row["sentences"]
    marked = row.get("passages") or [one for one in sentences if one["flagged"]]
    layers = [
        (spans, [one["start"] for one in spans]) for spans in (row["left_out"], marked, sentences)
    ]
    scores = [one["score"] for one in sentences]
    # Scores that are no probabilities are shaded by their rank in the document.
    shades = scores if all(0 <= s <= 1 for s in scores) else rankdata(scores) / len(scores)
    shade_of = dict(zip(scores, shades, strict=True))
    bounds = {one[side] for spans, _ in layers for one in spans for side in ("start", "end")}

    def around(at: int, spans: Sequence[Judged], starts: list[int]) -> Judged:
        before = bisect_right(starts, at) - 1
        return spans[before] if before >= 0 and at < spans[before]["end"] else {}

    for start, end in pairwise(sorted({0, len(text), *bounds})):
        part, passage, sentence = (around(start, *layer) for layer in layers)
        kind, score = judging.LEFT_OUT.get(part.get("kind", "")), sentence.get("score")
        yield MarkedText(text[start:end], kind, bool(passage), score, shade_of.get(score, 0))
