"""What is compared: the options, the two sides and their pairs, and what a section gives back."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.benchmarks import load
from tasklab.benchmarks.demo import Demo
from tasklab.data.names import NO, YES, label_key
from tasklab.data.reader import Columns
from tasklab.data.rows import Row, units_among
from tasklab.data.task import HUMAN
from tasklab.errors import require
from tasklab.models.hub import SBERT
from tasklab.reports.table import Table
from tasklab.text.normalise import normalise
from tasklab.tools import option
from tasklab.util.settings import Rule, choice, list_of, setting, whole

_SIDES = "each a value of `model`, or human, or machine (default: human machine)"
DEMOS = ("demo_a", "demo_b")


class Absent(Exception):
    """This corpus cannot give a section. The message says why, and the others go on."""


def read_corpus(file: str, columns: Columns, extras: Sequence[str], human: str | None) -> list[Row]:
    """Normalised, each with a `model`, and labelled human or machine."""
    if file in DEMOS and not Path(file).exists():
        splits = Demo(file[-1]).load().splits.values()
        return [
            Row(row["id"], row["text"], min(row["label"], 1), row["model"], group=row["group"])
            for split in splits
            for row in split
        ]
    labelled = load(file, human or "human", columns, extras=["prompt", *extras], needs_text=False)
    return [
        replace(row, text=normalise(row.text), model=_writer(row, str(written.label).strip()))
        for row, written in zip(labelled.rows, labelled.file.rows, strict=True)
    ]


def _writer(row: Row, written_label: str) -> str:
    if row.label == HUMAN:
        return "human"
    return row.model or ("machine" if label_key(written_label) in YES | NO else written_label)


@dataclass(frozen=True)
class Sides:
    names: tuple[str, str]
    rows: tuple[list[Row], list[Row]]

    @classmethod
    def choose(cls, rows: Sequence[Row], names: Sequence[str], *, needed: bool) -> "Sides":
        """A name is a generator's, or `human`, or `machine` for every generator."""
        first, second = (
            [
                row
                for row in rows
                if label_key(name) == label_key(row.model)
                or (label_key(name) == "machine" and row.label != HUMAN)
            ]
            for name in names
        )
        writers = ", ".join(sorted({str(row.model) for row in rows})[:12])
        for name, side in zip(names, (first, second), strict=True):
            require(
                side or not needed,
                f"No row is by {name!r}. Choose two of these with --sides: {writers}.",
            )
        require(
            set(map(id, first)).isdisjoint(map(id, second)),
            f"--sides {' '.join(names)}: some rows would be on both. The writers are {writers}.",
        )
        return cls((names[0], names[1]), (first, second))

    @cached_property
    def texts(self) -> list[list[str]]:
        return [[row.text for row in side] for side in self.rows]

    @cached_property
    def units(self) -> list[np.ndarray]:
        """Numbered across both sides, so that answers to one prompt share a number."""
        units = units_among([*self.rows[0], *self.rows[1]])
        return np.split(units, [len(self.rows[0])])

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Each writer's text in a group, with that of each writer on the other side."""
        # By group, then side, then writer.
        groups: dict[str, Any] = defaultdict(lambda: (defaultdict(list), defaultdict(list)))
        for number, side in enumerate(self.rows):
            for row in side:
                if row.group and row.text:
                    groups[row.group][number][row.model].append(row)
        return [
            (row.text, partner.text)
            for first, second in groups.values()
            for by_one, by_other in product(first.values(), second.values())
            for row, partner in _matched(by_one, by_other)
        ]

    def shuffled_pairs(self, seed: int) -> list[tuple[str, str]]:
        if len(self.pairs) < 2:
            raise Absent("It needs pairs: rows of both sides that have the same `group`.")
        order = np.random.default_rng(seed).permutation(len(self.pairs))
        return [self.pairs[position] for position in order]


def _matched(first: list[Row], second: list[Row]) -> list[tuple[Row, Row]]:
    """Where writers have several texts in a group: by `prompt`, or if equally many, in order."""
    prompts = [[str(row.extras.get("prompt")) for row in side] for side in (first, second)]
    if len(first) + len(second) > 2 and len(set(prompts[0]) | set(prompts[1])) > 1:
        partners = dict(zip(prompts[1], second, strict=True))
        asked = zip(prompts[0], first, strict=True)
        return [(row, partners[prompt]) for prompt, row in asked if prompt in partners]
    if len(first) == len(second):
        return list(zip(first, second, strict=True))
    # Several samples for one question.
    return list(product(first, second)) if min(len(first), len(second)) == 1 else []


SECTIONS = {
    "grammar": "Parts of speech and stop words",
    "bleu": "Shared wording (BLEU)",
    "roget": "Ideas (Roget's Thesaurus)",
    "neighbours": "Word neighbourhoods",
    "meaning": "Meaning (SBERT and BERT)",
    "classifiers": "Telling the sides apart",
    "quality": "Rated quality",
}
_WEIGHTS = Rule(
    "3 numbers that add up to 1, such as 0.5,0.25,0.25",
    lambda weights: len(weights) == 3 and min(weights) >= 0 and math.isclose(sum(weights), 1),
)


@dataclass(frozen=True)
class Options:
    sections: list[str] = setting([*SECTIONS], "What to measure.", list_of(choice(*SECTIONS)))
    roget: Path | None = setting(None, "Another copy of Project Gutenberg's e-book 10681.")
    glove: str | None = setting(None, "A file of pretrained vectors to show too; or stanford.")
    sbert: str = setting(SBERT, "The model that embeds whole texts.")
    bert: str = setting("google-bert/bert-base-uncased", "The model whose layers are compared.")
    sbert_pairs: int = setting(2000, "The most pairs that SBERT reads.", whole(2))
    bert_pairs: int = setting(150, "The most pairs that BERT reads.", whole(2))
    weights: list[float] = setting(
        [0.5, 0.25, 0.25], "The weights of the three quality ratings.", _WEIGHTS
    )
    seed: int = setting(0, "The random seed.", whole(0, 2**32 - 1))
    sides: Sequence[str] = option(_SIDES, ("human", "machine"), nargs=2, metavar="WRITER")
    human: str | None = None
    column: Columns = ()


@dataclass(frozen=True)
class Section:
    findings: list[str]
    """In plain words."""
    figures: dict[str, Any]
    """For compare.json."""
    tables: Sequence[Table] = ()
    drawing: Any = None
    """What the page needs besides."""
