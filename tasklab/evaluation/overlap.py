"""What dev and test share with train, and what else a reader of the scores must know."""

from __future__ import annotations

from tasklab.data.corpus import Corpus
from tasklab.data.names import label_key
from tasklab.data.rows import column, is_labelled, sketches_of


def overlap(corpus: Corpus) -> dict[str, dict[str, int]]:
    """How many rows of dev and test repeat or nearly repeat a training text, or share its group."""
    texts = sketches_of(corpus.train)
    groups = {label_key(group) for group in column(corpus.train, "group") if group}
    return {
        split: {
            "texts": int(sketches_of(rows).occur_in(texts).sum()),
            "groups": sum(label_key(group) in groups for group in column(rows, "group") if group),
        }
        for split, rows in corpus.held_out().items()
    }


def data_notes(corpus: Corpus, shared: dict[str, dict[str, int]]) -> list[str]:
    """What a reader of the scores must know about these splits."""
    notes = list(corpus.notes)
    trained = corpus.class_counts("train") or {}
    for split, ties in shared.items():
        size, counts = len(corpus.splits[split]), corpus.class_counts(split)
        if not is_labelled(corpus.splits[split]):
            notes.append(f"The {split} split has no labels: it is predicted, and has no scores.")
        notes.extend(
            f"The class {name!r} has {count:,} {split} rows and none in train. It is never "
            "predicted, so they count as errors."
            for name, count in (counts or {}).items()
            if count and not trained[name]
        )
        if ties["texts"]:
            notes.append(
                f"{ties['texts']:,} of {size:,} {split} texts are also in train, as they are or "
                "with small changes."
            )
        if ties["groups"]:
            notes.append(f"{ties['groups']:,} of {size:,} {split} rows share a group with train.")
    return notes
