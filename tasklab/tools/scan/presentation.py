"""A scan in words: for the terminal, and as a page with the sentences shaded."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

from tasklab.detectors.scope import Scope
from tasklab.evaluation.headline import ACCURACY
from tasklab.reports.pages import render_page
from tasklab.reports.summary import percent
from tasklab.text.duplicates import Sketches
from tasklab.tools.scan.conformal import Calibration, documents_needed
from tasklab.tools.scan.verdicts import error_rates, judged, verdict_row
from tasklab.tools.scan.windows import Rules, Scanned
from tasklab.util.console import printable

DEFAULT_FPR = 0.01
Table = tuple[list[str], list[list[str]]]


@dataclass
class Findings:
    run: str
    scanned: Sequence[Scanned]
    rules: Rules
    calibration: Calibration | None
    scope: Scope
    trained_on: Sketches
    notes: Sequence[str]
    problems: Sequence[str]

    def __post_init__(self) -> None:
        self.rows = [verdict_row(own, self.calibration) for own in self.scanned]
        self._judged = []
        if self.calibration:
            self._judged = judged(self.scanned, self.trained_on, self.calibration.sketches())

    def as_text(self) -> str:
        tables = [
            tabulate([map(printable, row) for row in rows], headers, disable_numparse=True)
            for headers, rows in (self._verdicts(), self._rates())
            if rows
        ]
        return "\n\n".join([*tables, "\n".join(map(printable, self._remarks()))])

    def as_page(self) -> str:
        documents = zip(self.rows, self.scanned, strict=True)
        return render_page(
            Path(__file__).with_name("scan.html"),
            run=self.run,
            verdicts=self._verdicts(),
            rates=self._rates(),
            remarks=[*self._remarks(), *self.problems],
            is_calibrated=self.calibration is not None,
            documents=[(row, _pieces(own.document.text, row)) for row, own in documents],
            percent=percent,
            in_words=_in_words,
        )

    def _verdicts(self) -> Table:
        files = {row["file"] for row in self.rows}
        return ["document", "words", "score", "flagged, %", "verdict"], [
            [
                f"{row['file']}: " * (len(files) > 1 and row["id"] != row["file"]) + str(row["id"]),
                f"{row['words']:,}",
                "" if row["score"] is None else _score(row["score"]),
                "" if row["share"] is None else percent(row["share"]),
                _in_words(row["verdict"]),
            ]
            for row in self.rows
        ]

    def _rates(self) -> Table:
        threshold = self.calibration.threshold if self.calibration else 0
        rates = error_rates(self._judged, threshold) if self._judged else []
        return ["against the labels", "flagged", "% [95%]"], [
            [
                f"{rate['of']}: {rate['name']}",
                f"{rate['flagged']:,} of {rate['total']:,}",
                ACCURACY.with_interval(rate["rate"], rate["interval"])
                if rate["total"]
                else "undefined",
            ]
            for rate in rates
        ]

    def _remarks(self) -> list[str]:
        labelled = sum(own.document.machine_from is not None for own in self.scanned)
        if self.calibration is None:
            lines = [
                "No one is accused: a score means little until it is set against human writing of "
                "the same kind. For verdicts" + " and error rates" * bool(labelled) + ", add "
                f"--calibrate HUMAN_FILE, with at least {documents_needed(DEFAULT_FPR)} documents "
                "that people are known to have written."
            ]
        else:
            lines = [
                f"A document is flagged when over {100 * self.rules.share:g}% of its sentences "
                f"score above {_score(self.calibration.threshold)}. That threshold was set on "
                f"{self.calibration.basis()}. The rate holds on average, and only for writing like "
                "theirs. A flag is no proof, and its absence is none either."
            ]
            if left_out := labelled - len(self._judged):
                lines.append(
                    "Labelled documents that are not judged, set the threshold or trained the "
                    f"detector are left out of the rates: {left_out:,}."
                )
        reasons = {one.abstained for one in self.scanned}
        if "too_short" in reasons:
            min_words = max(self.rules.min_words, self.scope.min_words)
            lines.append(f"A document under {min_words} words is too short to judge.")
        if "language" in reasons:
            known = "the detector and the calibration" if self.calibration else "the detector"
            lines.append(
                f"A document is judged only in the languages of {known} "
                f"({', '.join(self.scope.languages or ())}). --judge-all judges any."
            )
        return [*lines, *self.notes]


def _in_words(verdict: str) -> str:
    return "other language" if verdict == "language" else verdict.replace("_", " ")


def _score(value: float) -> str:
    """With enough decimals to tell it from 0 and from 1."""
    gap = min(value, 1 - value)
    return (
        f"{value:.{max(3, 1 - math.floor(math.log10(gap or 1)))}f}" if gap > 1e-9 else repr(value)
    )


def _pieces(text: str, row: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any] | None]]:
    """The whole text, as sentences and what stands between them."""
    pieces: list[tuple[str, Mapping[str, Any] | None]] = []
    done = 0
    for sentence in row["sentences"]:
        start, end = sentence["start"], sentence["end"]
        pieces += [(text[done:start], None), (text[start:end], sentence)]
        done = end
    return [*pieces, (text[done:], None)]
