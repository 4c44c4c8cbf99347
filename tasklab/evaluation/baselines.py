"""What a score has to be read against: trivial detectors, and leaks between the splits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tasklab.data.corpus import Corpus
from tasklab.data.rows import column, is_labelled, numbers, sketches_of, take
from tasklab.evaluation import shortcuts
from tasklab.evaluation.boundary import trivial_guesses
from tasklab.evaluation.folds import Fold


def baselines(corpus: Corpus, folds: Sequence[Fold]) -> dict[str, dict[str, float]]:
    """For each scored split, the accuracy of the commonest training class and of formatting."""
    if corpus.task.is_boundary:
        return _boundary_baselines(corpus, folds)
    labels = numbers(corpus.train, "label")
    commonest = np.bincount(labels).argmax()
    marks = shortcuts.measure(column(corpus.train, "text"))
    found = {}
    if folds:
        found["cv"] = {
            "majority": float((labels == commonest).mean()),
            "formatting": shortcuts.cross_validated_accuracy(marks, labels, folds),
        }
    for name, rows in corpus.splits.items():
        if name != "train" and is_labelled(rows):
            truth = numbers(rows, "label")
            guessed = shortcuts.guess(marks, labels, shortcuts.measure(column(rows, "text")))
            found[name] = {
                "majority": float((truth == commonest).mean()),
                "formatting": float((guessed == truth).mean()),
            }
    return found


def _boundary_baselines(corpus: Corpus, folds: Sequence[Fold]) -> dict[str, dict[str, float]]:
    """The MAE of each trivial guess."""
    train = corpus.train
    pairs = {"cv": [(take(train, f.train), take(train, f.scored)) for f in folds]} if folds else {}
    others = corpus.splits.items()
    pairs |= {
        name: [(train, rows)] for name, rows in others if name != "train" and is_labelled(rows)
    }
    found = {}
    for split, parts in pairs.items():
        truth = np.concatenate([numbers(scored, "label") for _, scored in parts])
        guesses = [trivial_guesses(*part) for part in parts]
        found[split] = {
            name: float(np.abs(np.concatenate([own[name] for own in guesses]) - truth).mean())
            for name in guesses[0]
        }
    return found


def overlap(corpus: Corpus) -> dict[str, dict[str, int]]:
    """How many rows of dev and test repeat or nearly repeat a training text, or share its group."""
    texts, groups = sketches_of(corpus.train), set(column(corpus.train, "group")) - {None}
    return {
        split: {
            "texts": int(sketches_of(rows).found_in(texts).sum()),
            "groups": sum(group in groups for group in column(rows, "group")),
        }
        for split, rows in corpus.splits.items()
        if split != "train"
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
