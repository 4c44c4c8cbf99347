"""Running the chosen sections, and setting them out as JSON and as a page."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.reports.pages import render_page
from tasklab.text.words import count_words
from tasklab.tools.compare import bleu, classifiers, grammar, meaning, neighbours, quality, themes
from tasklab.tools.compare.section import Absent, Section, Study
from tasklab.util.console import say

FORMAT = 1
SECTIONS = {
    "grammar": ("Parts of speech and stop words", grammar.measure),
    "bleu": ("Shared wording (BLEU)", bleu.measure),
    "roget": ("Ideas (Roget's Thesaurus)", themes.measure),
    "neighbours": ("Word neighbourhoods", neighbours.measure),
    "meaning": ("Meaning (SBERT and BERT)", meaning.measure),
    "classifiers": ("Telling the sides apart", classifiers.measure),
    "quality": ("Rated quality", quality.measure),
}


@dataclass(frozen=True)
class Report:
    file: str
    study: Study
    sections: dict[str, Section]
    absent: dict[str, str]

    @classmethod
    def of(cls, file: str, study: Study, chosen: Collection[str]) -> "Report":
        sections, absent = {}, {}
        # A wrong rating is a mistake in the file, to be named before the long work.
        for name in sorted(chosen, key=lambda own: own != "quality"):
            title, measure = SECTIONS[name]
            say(title)
            try:
                sections[name] = measure(study)
            except Absent as reason:
                absent[name] = str(reason)
        return cls(file, study, {n: sections[n] for n in SECTIONS if n in sections}, absent)

    def summary(self) -> dict[str, Any]:
        sides = self.study.sides
        return {
            "format": FORMAT,
            "file": self.file,
            "seed": self.study.seed,
            "sides": [
                {
                    "name": name,
                    "texts": len(texts),
                    "median_words": float(np.median(list(map(count_words, texts)) or 0)),
                }
                for name, texts in zip(sides.names, sides.texts, strict=True)
            ],
            "pairs": len(sides.pairs),
            "findings": [line for section in self.sections.values() for line in section.findings],
            "absent": self.absent,
        }

    def as_json(self) -> dict[str, Any]:
        return self.summary() | {"sections": {k: v.figures for k, v in self.sections.items()}}

    def as_page(self) -> str:
        return render_page(
            Path(__file__).with_name("compare.html"),
            **self.summary(),
            sections=self.sections,
            titles={name: title for name, (title, _) in SECTIONS.items()},
            nonce=secrets.token_hex(16),
        )
