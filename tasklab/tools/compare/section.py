"""What each section of a comparison is given, and what it gives back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.data.reader import Columns
from tasklab.reports.table import Table
from tasklab.util.settings import Rule, choice, list_of, setting, whole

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
    sbert: str = setting("sentence-transformers/all-MiniLM-L6-v2", "For whole answers.")
    bert: str = setting("google-bert/bert-base-uncased", "For the layers.")
    sbert_pairs: int = setting(2000, "The most pairs that SBERT reads.", whole(2))
    bert_pairs: int = setting(150, "The most pairs that BERT reads.", whole(2))
    weights: list[float] = setting([0.5, 0.25, 0.25], "Of the three ratings.", _WEIGHTS)
    seed: int = setting(0, "For samples and training.", whole(0, 2**32 - 1))
    sides: tuple[str, str] = ("human", "machine")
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
