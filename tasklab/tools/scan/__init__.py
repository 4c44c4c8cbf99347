"""One scan, from a detector and documents to verdicts, their error rates and scan.html."""

import math
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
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
from tasklab.detectors.description import Abstention, Scope
from tasklab.errors import require
from tasklab.evaluation.assessment import assess
from tasklab.evaluation.gold import GoldRows, Predictions
from tasklab.record.run import Run
from tasklab.reports.table import Table, percent, show_rate
from tasklab.text.duplicates import Sketches
from tasklab.text.prose import Prose
from tasklab.text.segments import count_words
from tasklab.tools import argument, judging, option
from tasklab.tools.detector import NamedDetector
from tasklab.tools.naming import DetectorCommand
from tasklab.tools.outputs import CALIBRATION, SCAN_PAGE, VERDICTS, check_output
from tasklab.tools.scan import windows
from tasklab.tools.scan.calibration import Calibration, calibrate, documents_needed
from tasklab.tools.scan.page import page
from tasklab.tools.scan.windows import Document, Scanned, VerdictRules
from tasklab.util.console import printable
from tasklab.util.files import write_text
from tasklab.util.settings import TEXT, check_settings, choice, number, setting

DEFAULT_FPR = 0.01


@dataclass(kw_only=True)
class Scan(DetectorCommand):
    documents: list[str] = argument(
        "DOCUMENT", ".txt, .md, .docx, .pdf, a folder or rows", nargs="+"
    )
    output: Path | None = option("a .csv, .xlsx or .jsonl file, with a row for each document", None)
    html: Path | None = setting(None, "A page to write, with the passages marked.")
    calibrate: str | None = setting(
        None, "Set the threshold on this folder or file of human writing.", TEXT
    )
    fpr: float | None = setting(
        None,
        f"The share of human documents that --calibrate may flag. Default: {DEFAULT_FPR}",
        number(1e-6, below=1),
    )
    save_calibration: Path | None = setting(
        None, "Save the threshold that --calibrate sets in this .json file."
    )
    calibration: Path | None = setting(None, "Use the threshold that --save-calibration saved.")
    labels: str = setting(
        "auto",
        "What kind of labels a file has, if any.",
        choice("auto", "classes", "boundary", "none"),
    )
    rules: VerdictRules
    judge_all: bool = False
    human: str | None = None
    given: Collection[str] = ()
    """The options that the user set."""

    def main(self) -> None:
        self.scan()
        tables = [str(table) for table in (self._verdicts(), self._rates()) if table.rows]
        left_out = [
            f"{row['id']}: {' '.join(lines)}"
            for row, one in zip(self.rows, self.scanned, strict=True)
            if (lines := judging.left_out_in_words(row, one.document.text))
        ]
        print(*tables, "\n".join(map(printable, [*left_out, *self._remarks()])), sep="\n\n")
        require(not self.problems, "\n".join(["the rest was done, but not these:", *self.problems]))

    def scan(self) -> None:
        """Write the outputs. `rows` gets the verdicts, and `problems` what could not be read."""
        self._check()
        self.problems: list[str] = []
        used = self._saved_calibration()
        extras = [] if self.labels == "none" else ["spans"]
        reader = Reader(LAYOUTS, self.column, extras, problems=self.problems)
        documents, known = self._read(reader)
        require(documents and (known or not self.calibrate), "\n".join(self.problems))
        detector = self.detector

        if detector.finds_passages and not (used or "min_words" in self.given):
            self.rules = replace(self.rules, min_words=1)
        scope = Scope(1) if self.judge_all else detector.scope
        self._scope = replace(scope, min_words=max(self.rules.min_words, scope.min_words))
        with detector.applying():
            if source := self.calibrate:
                settings = self.rules, self._scope, self._reasons(known), self.fpr or DEFAULT_FPR
                used = calibrate(detector, known, *settings, source)
                if self.save_calibration:
                    used.save(self.save_calibration, detector)
            if used and not self.judge_all:
                self._scope = self._scope.within(used.languages)
            reasons, above = self._reasons(documents), used.threshold if used else None
            self.scanned = windows.score_documents(detector, documents, reasons, self.rules, above)
        self._used, self.notes = used, detector.finish()
        self.rows = [_verdict_row(one, used) for one in self.scanned]
        self._rated = _rated(list(zip(self.scanned, self.rows, strict=True)), detector, used)
        if self.output:
            write_rows(self.output, self.rows, _flat)
        if self.html:
            remarks = [*self._remarks(), *reader.skipped, *self.problems]
            values = {"run": detector.name, "rates": self._rates(), "remarks": remarks}
            texts, finds_passages = [one.text for one in documents], detector.finds_passages
            write_text(self.html, page(self.rows, texts, **values, finds_passages=finds_passages))

    def _reasons(self, documents: Sequence[Document]) -> list[Abstention | None]:
        if self.judge_all:
            return self._scope.abstentions([document.text for document in documents])
        return judging.abstentions_of([document.prose for document in documents], self._scope)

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
        if files and self.labels != "none":
            mixed = list(filter(self._are_boundaries, files))
            whole, trained_as = [f for f in files if f not in mixed], self.detector.label_map
            labelled = read_labels(mixed, BOUNDARY, optional=True) + read_labels(
                whole, None, self.human, binary=True, optional=True, trained_as=trained_as
            )
        by_name = {one.file.name: one for one in labelled}
        for one in labelled:
            one.say_reading()
        return [self._documents([by_name[n] for n in names if n in by_name]) for names in lists]

    def _documents(self, files: Sequence[Labelled]) -> list[Document]:
        pairs = [(row, one) for one in files for row in one.rows]
        pairs = list({_place(*pair): pair for pair in pairs}.values())
        proses = judging.prose_of([row for row, _ in pairs], is_whole=self.judge_all)
        return [_document(*pair, prose) for pair, prose in zip(pairs, proses, strict=True)]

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

    def _saved_calibration(self) -> Calibration | None:
        """It brings its own rules."""
        used = Calibration.load(self.calibration) if self.calibration else None
        if used and self.calibration:
            if self.run == "general" and used.detector == Run("general@1").detector_digest():
                self.detector = NamedDetector.of_run(Run("general@1"))
                self.detector.caveats = [
                    "The calibration was made with general@1, so that is used."
                ]
            used.check(self.detector, self.calibration)
        for name, value in asdict(used.rules).items() if used else ():
            require(
                name not in self.given or getattr(self.rules, name) == value,
                f"{self.calibration} was made with --{name.replace('_', '-')} {value}, and holds "
                "for no other value. Leave that option out, or use --calibrate again.",
            )
        self.rules = used.rules if used else self.rules
        self.rules.check()
        return used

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
        return Table(["document", "words", "score", "% of text marked", "verdict"], rows)

    def _rates(self) -> Table:
        rows = _error_rates(self._rated) if self._rated else []
        return Table(["against the labels", "flagged", "% [95%]"], rows)

    def _remarks(self) -> list[str]:
        labelled = sum(one.document.machine_spans is not None for one in self.scanned)
        if self._used:
            rule = f"over {100 * self.rules.share:g}% of its sentences score"
            rule = "it scores" if self.detector.finds_passages else rule
            lines = [
                f"A document is flagged when {rule} above {_score(self._used.threshold)}. That "
                f"threshold was set on {self._used.basis()}. Writing that is more polished "
                "than those documents, or of another kind, may be flagged far more often."
            ]
        elif scale := self.detector.finds_passages and self.detector.target_fpr:
            # On other collections, `general` flags two to six times the share that it was set for.
            lines = [
                f"Expect {200 * scale:g} to {600 * scale:g} in 100 honest documents to be flagged "
                "by mistake, and more among polished personal essays."
            ]
        else:
            lines = [
                "There is no verdict, as a score means little until it is set against human texts "
                f"of the same kind. For verdicts{' and error rates' if labelled else ''}, add "
                f"--calibrate HUMAN_FILE, with at least {documents_needed(DEFAULT_FPR)} "
                "documents that people are known to have written."
            ]
        if (self._used or self._rated) and (left_out := labelled - len(self._rated)):
            lines.append(
                "Labelled documents that are not judged, set the threshold or trained the "
                f"detector are left out of the rates: {left_out:,}."
            )
        if self.detector.finds_passages and {*self.given} & {*vars(self.rules)} - {"min_words"}:
            lines.append("This detector scores words, so --share and the windows do not apply.")
        reasons = {one.abstained for one in self.scanned}
        if "too_short" in reasons:
            lines.append(f"A document under {self._scope.min_words} words is too short to judge.")
        if "language" in reasons:
            known = "the detector and the calibration" if self._used else "the detector"
            lines.append(
                f"A document is judged only in the languages of {known} "
                f"({', '.join(self._scope.languages or ())}). --judge-all judges any."
            )
        return [*lines, *self.notes]


def _place(row: Row, labelled: Labelled) -> tuple[int | str, str]:
    """Its id and its file."""
    return (row.where, row.where) if labelled.file.are_documents else (row.id, labelled.file.name)


def _document(row: Row, labelled: Labelled, prose: Prose) -> Document:
    spans, end = None, len(row.text)
    if row.label is not None and labelled.task == BOUNDARY:
        start = [-1, *word_ends(row.text)][: row.label + 1][-1] + 1
        spans = [[start, end]] if start <= end else []
    elif row.label is not None:
        spans = [] if row.label == HUMAN else row.spans or [[0, end]]
    return Document(*_place(row, labelled), prose, spans, row.group, row.position)


def _verdict_row(scanned: Scanned, calibration: Calibration | None) -> dict[str, Any]:
    """Without a verdict there is no `share`, and no sentence is `flagged`."""
    prose, predicted = scanned.document.prose, scanned.predicted or {}
    parts = [prose.spans_in_whole(*sentence) for sentence in scanned.sentences]
    spans = [(own[0][0], own[-1][1]) for own in parts]
    is_flagged, share, flags = None, None, list[bool | None]([None] * len(spans))
    if predicted and not scanned.abstained and (calibration or "percentile" in predicted):
        is_flagged, share = predicted["label"], predicted["machine_share"]
        bounds = [passage[side] for passage in predicted["passages"] for side in ("start", "end")]
        flags = [bisect_right(bounds, start) % 2 == 1 for start, _ in spans]
    elif calibration and scanned.score is not None:
        passes = scanned.scores > calibration.threshold
        is_flagged, share = scanned.score > calibration.threshold, float(passes.mean())
        flags = passes.tolist()
    elif predicted:
        predicted = predicted | dict.fromkeys(("label", "label_name", "machine_share", "passages"))
    # A threshold bounds false alarms and not misses, so it can clear no one.
    verdict = "uncalibrated" if is_flagged is None else "machine" if is_flagged else "not_flagged"
    sentences = zip(spans, scanned.scores.tolist(), flags, strict=True)
    return predicted | {
        "id": scanned.document.id,
        "file": scanned.document.file,
        "verdict": scanned.abstained or verdict,
        "abstained": scanned.abstained,
        "share": share,
        "score": scanned.score,
        "words": count_words(prose.text),
        "threshold": calibration and calibration.threshold,
        "calibrated_on": calibration and calibration.basis(),
        **judging.left_out_keys(prose),
        "sentences": [
            {"start": start, "end": end, "score": score, "flagged": flag}
            for (start, end), score, flag in sentences
        ],
    }


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: row[key] for key in row if key not in ("sentences", "passages", "left_out")}


Rated = list[tuple[Scanned, dict[str, Any]]]


def _rated(scanned: Rated, detector: NamedDetector, calibration: Calibration | None) -> Rated:
    """Those with a label and a verdict. One that was learnt from would flatter the rates."""
    labelled = [
        (one, row)
        for one, row in scanned
        if one.document.machine_spans is not None and row["share"] is not None
    ]
    if not labelled:
        return []
    sketches = Sketches.of([one.document.text for one, _ in labelled])
    seen = [detector.trained_on(), *([calibration.sketches()] if calibration else [])]
    is_seen = np.any([sketches.occur_in(known) for known in seen], axis=0)
    return list(compress(labelled, ~is_seen))


def _error_rates(rated: Rated) -> list[list[str]]:
    """A document is a machine's if any of it is, and a sentence if most of it is."""
    documents = [one.document for one, _ in rated]
    units = Sketches.of([d.text for d in documents]).units([d.group for d in documents])
    levels = {
        "documents": [
            (bool(one.document.machine_spans), row["verdict"] == "machine", unit)
            for (one, row), unit in zip(rated, units, strict=True)
        ],
        "sentences": [
            (_is_by_machine(s, one.document), s["flagged"], unit)
            for (one, row), unit in zip(rated, units, strict=True)
            for s in row["sentences"]
        ],
    }
    rows = []
    for level, cases in levels.items():
        truth, flags, own_units = np.array(cases, int).T
        result = assess(BINARY, GoldRows(truth, own_units), Predictions(labels=flags))
        for name, title in (("recall", "recall"), ("fpr", "false-positive rate")):
            counts = "{flagged:,} of {of:,}".format_map(rate := result.rate(name))
            rows.append([f"{level}: {title}", counts, show_rate(rate)])
    return rows


def _is_by_machine(sentence: Mapping[str, Any], document: Document) -> bool:
    middle = (sentence["start"] + sentence["end"]) / 2
    return any(start < middle <= end for start, end in document.machine_spans or ())


def _in_words(verdict: str) -> str:
    longer = {"language": "other language", "not_prose": "too little prose"}
    return longer.get(verdict, verdict.replace("_", " "))


def _score(value: float) -> str:
    """With enough decimals to tell it from 0 and from 1."""
    if not 0 <= value <= 1:
        return f"{value:.4g}"
    gap = min(value, 1 - value)
    return (
        f"{value:.{max(3, 1 - math.floor(math.log10(gap or 1)))}f}" if gap > 1e-9 else repr(value)
    )
