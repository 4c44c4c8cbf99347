"""One scan, from a detector and documents to verdicts, their error rates and scan.html."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.benchmarks import LAYOUTS
from tasklab.data.formats.writing import write_rows
from tasklab.data.labels import Labelled, are_word_positions, read_labels
from tasklab.data.reader import Reader, RowFile
from tasklab.data.rows import Row
from tasklab.data.task import BINARY, BOUNDARY, HUMAN, word_ends
from tasklab.detectors.description import Scope
from tasklab.errors import require
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.reports.table import Table, percent, render_page, show_rate
from tasklab.text.duplicates import Sketches
from tasklab.tools import argument, option
from tasklab.tools.detector import DetectorCommand
from tasklab.tools.outputs import CALIBRATION, SCAN_PAGE, VERDICTS, check_output
from tasklab.tools.scan import windows
from tasklab.tools.scan.windows import Calibration, Document, Rules, Scanned
from tasklab.util.console import printable
from tasklab.util.files import write_text
from tasklab.util.settings import TEXT, check_settings, choice, number, setting

DEFAULT_FPR = 0.01


@dataclass(kw_only=True)
class Scan(DetectorCommand):
    documents: list[str] = argument(
        "DOCUMENT", ".txt, .md, .docx, .pdf, a folder or rows", nargs="+"
    )
    output: Path | None = option(".jsonl, .csv or the like: a row a document", None)
    html: Path | None = setting(None, "A page to write, with the sentences shaded.")
    calibrate: str | None = setting(None, "Known-human writing: a folder, or rows.", TEXT)
    fpr: float | None = setting(
        None, f"The share of human documents flagged. Default: {DEFAULT_FPR}", number(1e-6, below=1)
    )
    save_calibration: Path | None = setting(None, "A .json file for what --calibrate finds.")
    calibration: Path | None = setting(None, "A file that --save-calibration wrote.")
    labels: str = setting(
        "auto", "What the labels of rows are.", choice("auto", "classes", "boundary", "none")
    )
    rules: Rules
    judge_all: bool = False
    human: str | None = None
    given: Collection[str] = ()
    """The options that the user set."""

    def main(self) -> None:
        self.scan()
        tables = [str(table) for table in (self._verdicts(), self._rates()) if table.rows]
        print(*tables, "\n".join(map(printable, self._remarks())), sep="\n\n")
        require(not self.problems, "\n".join(["the rest was done, but not these:", *self.problems]))

    def scan(self) -> None:
        """Write the outputs. `rows` gets the verdicts, and `problems` what could not be read."""
        self._check()
        self.problems: list[str] = []
        detector, reader = self.detector, Reader(LAYOUTS, self.column, problems=self.problems)
        documents, known = self._read(reader)
        require(documents and (known or not self.calibrate), "\n".join(self.problems))

        self._scope = Scope() if self.judge_all else detector.scope
        with detector.applying():
            self._used = used = self._calibration(known)
            if used and not self.judge_all:
                self._scope = self._scope.within(used.languages)
            self.scanned = windows.score_documents(detector, documents, self.rules, self._scope)
        self.notes = detector.finish()
        self.rows = [_verdict_row(one, used) for one in self.scanned]
        self._rated = _rated(self.scanned, detector.trained_on(), used.sketches()) if used else []
        if self.output:
            write_rows(self.output, self.rows, _without_sentences)
        if self.html:
            write_text(self.html, self._page(reader.skipped))

    def _check(self) -> None:
        check_settings(self, "--")
        require(
            not (self.calibrate and self.calibration),
            "--calibrate makes a calibration, and --calibration opens one. Give only one of them.",
        )
        require(
            self.calibrate or (self.fpr is None and not self.save_calibration),
            "--fpr and --save-calibration need --calibrate HUMAN_FILE.",
        )
        kinds = {VERDICTS: self.output, SCAN_PAGE: self.html, CALIBRATION: self.save_calibration}
        outputs = {kind: path for kind, path in kinds.items() if path}
        require(
            len({path.resolve() for path in outputs.values()}) == len(outputs),
            "Two outputs have the same name. Give each its own.",
        )
        inputs = [self.calibrate, self.calibration]
        for kind, path in outputs.items():
            check_output(path, kind, *self.documents, *filter(None, inputs))

    def _read(self, reader: Reader) -> list[list[Document]]:
        """Those to scan, and those to calibrate on. One that is named twice is there once."""
        lists = [self.documents, [self.calibrate] if self.calibrate else []]
        # A shell's `*.docx` also matches the lock that Word keeps beside an open file.
        wanted = [n for names in lists for n in names if not Path(n).name.startswith("~$")]
        files = reader.read(*dict.fromkeys(wanted))
        labelled = [Labelled(file, BINARY, {}) for file in files]
        if self.labels != "none":
            mixed = list(filter(self._are_boundaries, files))
            whole, trained_as = [f for f in files if f not in mixed], self.detector.label_map
            labelled = read_labels(mixed, BOUNDARY, optional=True) + read_labels(
                whole, None, self.human, binary=True, optional=True, trained_as=trained_as
            )
        by_name = {}
        for one in labelled:
            one.say_reading()
            by_name[one.file.name] = [_document(row, one) for row in one.rows]
        return [
            list({(d.file, d.id): d for name in names for d in by_name.get(name, ())}.values())
            for names in lists
        ]

    def _are_boundaries(self, file: RowFile) -> bool:
        if file.are_documents or self.labels != "auto":
            return self.labels == "boundary" and not file.are_documents
        are_positions = self.human is None and are_word_positions(file.keys)
        require(
            are_positions is not None,
            f"{file.name}: the labels may be classes or positions of words. Add --labels classes "
            "or --labels boundary.",
        )
        return bool(are_positions)

    def _calibration(self, known: list[Document]) -> Calibration | None:
        """A saved one brings its own rules."""
        used = Calibration.load(self.calibration, self.detector) if self.calibration else None
        for name, value in asdict(used.rules).items() if used else ():
            require(
                name not in self.given or getattr(self.rules, name) == value,
                f"{self.calibration} was made with --{name.replace('_', '-')} {value}, and holds "
                "for no other value. Leave that option out, or use --calibrate again.",
            )
        self.rules = used.rules if used else self.rules
        self.rules.check()
        if source := self.calibrate:
            fpr = self.fpr or DEFAULT_FPR
            used = windows.calibrate(self.detector, known, self.rules, self._scope, fpr, source)
            if self.save_calibration:
                used.save(self.save_calibration, self.detector)
        return used

    def _page(self, skipped: Sequence[str]) -> str:
        documents = zip(self.rows, self.scanned, strict=True)
        return render_page(
            Path(__file__).with_name("scan.html"),
            run=self.detector.name,
            verdicts=self._verdicts(),
            rates=self._rates(),
            remarks=[*self._remarks(), *skipped, *self.problems],
            is_calibrated=self._used is not None,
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
        rows = _error_rates(self._rated, self._used.threshold) if self._used and self._rated else []
        return Table(["against the labels", "flagged", "% [95%]"], rows)

    def _remarks(self) -> list[str]:
        labelled = sum(one.document.machine_from is not None for one in self.scanned)
        if self._used is None:
            lines = [
                "No one is accused: a score means little until it is set against human writing of "
                f"the same kind. For verdicts{' and error rates' if labelled else ''}, add "
                f"--calibrate HUMAN_FILE, with at least {windows.documents_needed(DEFAULT_FPR)} "
                "documents that people are known to have written."
            ]
        else:
            lines = [
                f"A document is flagged when over {100 * self.rules.share:g}% of its sentences "
                f"score above {_score(self._used.threshold)}. That threshold was set on "
                f"{self._used.basis()}. The rate holds on average, and only for writing like "
                "theirs. A flag is no proof, and its absence is none either."
            ]
            if left_out := labelled - len(self._rated):
                lines.append(
                    "Labelled documents that are not judged, set the threshold or trained the "
                    f"detector are left out of the rates: {left_out:,}."
                )
        reasons = {one.abstained for one in self.scanned}
        if "too_short" in reasons:
            min_words = self.rules.fewest_words(self._scope)
            lines.append(f"A document under {min_words} words is too short to judge.")
        if "language" in reasons:
            known = "the detector and the calibration" if self._used else "the detector"
            lines.append(
                f"A document is judged only in the languages of {known} "
                f"({', '.join(self._scope.languages or ())}). --judge-all judges any."
            )
        return [*lines, *self.notes]


def _document(row: Row, labelled: Labelled) -> Document:
    start = None
    if row.label is not None and labelled.task == BOUNDARY:
        start = [-1, *word_ends(row.text)][: row.label + 1][-1] + 1
    elif row.label is not None:
        start = len(row.text) + 1 if row.label == HUMAN else 0
    if labelled.file.are_documents:
        return Document(row.where, row.where, row.text, start)
    return Document(row.id, labelled.file.name, row.text, start, row.group, row.position)


def _verdict_row(scanned: Scanned, calibration: Calibration | None) -> dict[str, Any]:
    """Without a verdict there is no `share`, and no sentence is `flagged`."""
    verdict: str = scanned.abstained or "uncalibrated"
    flags: list[bool | None] = [None] * len(scanned.scores)
    share = None
    if calibration and not scanned.abstained:
        passes = scanned.scores > calibration.threshold
        flags, share = passes.tolist(), float(passes.mean())
        # A calibration bounds false alarms and not misses, so it can clear no one.
        verdict = "machine" if scanned.score > calibration.threshold else "not_flagged"
    sentences = zip(scanned.sentences, scanned.scores.tolist(), flags, strict=True)
    return {
        "id": scanned.document.id,
        "file": scanned.document.file,
        "verdict": verdict,
        "abstained": scanned.abstained,
        "share": share,
        "score": None if scanned.abstained else scanned.score,
        "words": scanned.words,
        "threshold": calibration and calibration.threshold,
        "calibrated_on": calibration and calibration.basis(),
        "sentences": [
            {"start": start, "end": end, "score": score, "flagged": flag}
            for (start, end), score, flag in sentences
        ],
    }


def _without_sentences(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key != "sentences"}


def _rated(scanned: Sequence[Scanned], *seen: Sketches) -> list[Scanned]:
    """Those with a label and a verdict. One that was learnt from would flatter the rates."""
    labelled = [
        one for one in scanned if one.document.machine_from is not None and not one.abstained
    ]
    if not labelled:
        return []
    sketches = Sketches.of([one.document.text for one in labelled])
    is_seen = np.any([sketches.occur_in(known) for known in seen], axis=0)
    return list(compress(labelled, ~is_seen))


def _error_rates(scanned: Sequence[Scanned], threshold: float) -> list[list[str]]:
    """A document is a machine's if any of it is, and a sentence if most of it is."""
    documents = [one.document for one in scanned]
    units = Sketches.of([d.text for d in documents]).units([d.group for d in documents])
    truths = [np.mean(one.sentences, axis=1) > one.document.machine_from for one in scanned]
    levels = {
        "documents": (
            GoldRows(1 * np.array([document.is_machine for document in documents]), units),
            np.array([one.score for one in scanned]),
        ),
        "sentences": (
            GoldRows(1 * np.concatenate(truths), units.repeat(list(map(len, truths)))),
            np.concatenate([one.scores for one in scanned]),
        ),
    }
    rows = []
    for level, (gold, scores) in levels.items():
        result = assess(BINARY, gold, Predictions(labels=1 * (scores > threshold)))
        for name, title in (("recall", "recall"), ("fpr", "false-positive rate")):
            counts = "{flagged:,} of {of:,}".format_map(rate := result.rate(name))
            rows.append([f"{level}: {title}", counts, show_rate(rate)])
    return rows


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
