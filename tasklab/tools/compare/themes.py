"""Which of Roget's ideas each side's words express."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from tasklab.tools.compare import thesaurus
from tasklab.tools.compare.frequencies import (
    Counted,
    compare_rates,
    leanings,
    rates_table,
    significant,
)
from tasklab.tools.compare.section import Section, Study

_WORD = re.compile(r"[^\W\d_]{2,}")
_SHOWN = 20
_LEVELS = ("theme", "section", "name")
_RADII = (20, 130, 240, 380)


def measure(study: Study) -> Section:
    roget = thesaurus.from_file(study.options.roget or thesaurus.packaged())
    sides = study.sides

    @cache
    def ideas_of(word: str, level: str) -> set[str]:
        heads = [] if word in ENGLISH_STOP_WORDS else roget.heads_of(word)
        return {getattr(head, level) for head in heads}

    def count(text: str, level: str) -> Counted:
        """A word counts once for each idea that it may express, out of the words that have any."""
        known = [ideas for word in _WORD.findall(text.lower()) if (ideas := ideas_of(word, level))]
        return Counter(idea for ideas in known for idea in ideas), len(known)

    classes, sections, heads = (
        compare_rates(sides, [[count(text, level) for text in texts] for texts in sides.texts])
        for level in _LEVELS
    )
    counts = {key: len(significant(heads, key)) for key in ("p", "p_holm", "p_corrected")}
    findings = [
        f"{counts['p_corrected']:,} of Roget's {len(roget.heads):,} heads differ."
        + leanings(sides, heads),
        f"A plain chi-square test at 0.05 finds {counts['p']:,} heads, and {counts['p_holm']:,} "
        "after Holm's correction alone. Both overstate, since a text repeats its words.",
    ]
    figures = {"significant": counts, "classes": classes, "sections": sections, "heads": heads}
    tables = [
        rates_table(sides, "head", heads[:_SHOWN], "The heads that differ most surely"),
        rates_table(sides, "class", classes, "Classes"),
    ]
    top = [(roget.heads[test["name"]], test) for test in significant(heads)[:_SHOWN]]
    return Section(findings, figures, tables, list(_sunburst(top)))


def _sunburst(top: Sequence[tuple[thesaurus.Head, Mapping[str, Any]]]) -> Iterator[dict[str, Any]]:
    """Classes inside and heads outside. Each head has the same angle, so that its name fits."""
    top = sorted(top, key=lambda pair: [getattr(pair[0], level) for level in _LEVELS])
    for ring, level in enumerate(_LEVELS):
        done = 0
        for name, run in groupby(top, key=lambda pair: getattr(pair[0], level)):
            tests = [test for _, test in run]
            start, end = (2 * math.pi * n / len(top) for n in (done, done + len(tests) - 1e-4))
            done += len(tests)
            inner, outer, rates = _RADII[ring], _RADII[ring + 1], tests[0]["rates"]
            wide = int(end - start > math.pi)
            path = f"M{_at(inner, start)}L{_at(outer, start)}A{outer} {outer} 0 {wide} 1 "
            path += f"{_at(outer, end)}L{_at(inner, end)}A{inner} {inner} 0 {wide} 0 "
            degrees = math.degrees(start + end) / 2
            yield {
                "name": name,
                "path": f"{path}{_at(inner, start)}Z",
                "side": int(rates[1] > rates[0]) if level == "name" else None,
                "label": f"rotate({degrees - 90:.1f}) translate({(inner + outer) / 2})"
                + (" rotate(180)" if degrees > 180 else ""),
            }


def _at(radius: float, angle: float) -> str:
    return f"{radius * math.sin(angle):.2f} {-radius * math.cos(angle):.2f}"
