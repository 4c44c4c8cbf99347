"""A scan in words: for the terminal, and as a page with the sentences shaded."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.detectors.scope import Scope
from tasklab.record.run import Run
from tasklab.reports.pages import render_page
from tasklab.reports.table import Table, percent, show_rate
from tasklab.tools.scan.conformal import Conformal, documents_needed
from tasklab.tools.scan.verdicts import error_rates, judged, verdict_row
from tasklab.tools.scan.windows import Rules, Scanned
from tasklab.util.console import printable

DEFAULT_FPR = 0.01


@dataclass
class Findings:
    run: Run
    scanned: Sequence[Scanned]
    rules: Rules
    calibration: Conformal | None
    scope: Scope
    notes: Sequence[str]
    skipped: Sequence[str]
    problems: Sequence[str]
    """Why some documents could not be read."""

    def __post_init__(self) -> None:
        self.rows = [verdict_row(one, self.calibration) for one in self.scanned]
        self._judged = []
        if self.calibration:
            self._judged = judged(self.scanned, self.run.trained_on(), self.calibration.sketches())

    def as_text(self) -> str:
        tables = [str(table) for table in (self._verdicts(), self._rates()) if table.rows]
        return "\n\n".join([*tables, "\n".join(map(printable, self._remarks()))])

    def as_page(self) -> str:
        documents = zip(self.rows, self.scanned, strict=True)
        return render_page(
            Path(__file__).with_name("scan.html"),
            run=self.run.path.name,
            verdicts=self._verdicts(),
            rates=self._rates(),
            remarks=[*self._remarks(), *self.skipped, *self.problems],
            is_calibrated=self.calibration is not None,
            documents=[(row, _pieces(one.document.text, row)) for row, one in documents],
            percent=percent,
            in_words=_in_words,
        )

    def _verdicts(self) -> Table:
        is_one_file = len({row["file"] for row in self.rows}) == 1
        rows = [
            [
                row["id"]
                if is_one_file or row["id"] == row["file"]
                else f"{row['file']}: {row['id']}",
                f"{row['words']:,}",
                "" if row["score"] is None else _score(row["score"]),
                "" if row["share"] is None else percent(row["share"]),
                _in_words(row["verdict"]),
            ]
            for row in self.rows
        ]
        return Table(["document", "words", "score", "flagged, %", "verdict"], rows)

    def _rates(self) -> Table:
        threshold = self.calibration.threshold if self.calibration else 0
        rates = error_rates(self._judged, threshold) if self._judged else {}
        rows = [[k, f"{v['flagged']:,} of {v['of']:,}", show_rate(v)] for k, v in rates.items()]
        return Table(["against the labels", "flagged", "% [95%]"], rows)

    def _remarks(self) -> list[str]:
        labelled = sum(one.document.machine_from is not None for one in self.scanned)
        if self.calibration is None:
            lines = [
                "No one is accused: a score means little until it is set against human writing of "
                f"the same kind. For verdicts{' and error rates' if labelled else ''}, add "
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
            min_words = self.rules.fewest_words(self.scope)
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
