"""One scan, from a run and documents to verdicts. scan.html is its page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tasklab.benchmarks import LAYOUTS
from tasklab.data.formats.writing import write_rows
from tasklab.data.reader import Columns, Reader
from tasklab.detectors.scope import Scope
from tasklab.errors import require
from tasklab.record.run import Run
from tasklab.tools.applying import Notes
from tasklab.tools.outputs import CALIBRATION, SCAN_PAGE, VERDICTS, check_output
from tasklab.tools.scan.collection import collect
from tasklab.tools.scan.conformal import Conformal, usable
from tasklab.tools.scan.presentation import DEFAULT_FPR, Findings
from tasklab.tools.scan.verdicts import flat_verdict
from tasklab.tools.scan.windows import Rules, score_documents
from tasklab.util.files import write_text
from tasklab.util.settings import TEXT, check_settings, choice, number, setting


@dataclass(kw_only=True)
class Scan:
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
    output: Path | None = None
    judge_all: bool = False
    human: str | None = None
    column: Columns = ()
    rules: dict[str, Any] = field(default_factory=dict)
    """The fields of `Rules` that the user chose."""

    def __call__(self, run: Run, locations: Sequence[str]) -> Findings:
        self._check(locations)
        problems: list[str] = []
        reader = Reader(LAYOUTS, self.column, problems=problems)
        lists = [locations, [self.calibrate] if self.calibrate else []]
        trained_as = run.record.dataset.label_map
        documents, known = collect(reader, lists, self.labels, self.human, trained_as)
        require(documents and (known or not self.calibrate), "\n".join(problems))

        with (notes := Notes(run)).applying():
            scope = Scope() if self.judge_all else run.detector.scope
            conformal = Conformal.load(self.calibration, run) if self.calibration else None
            rules = self._rules_of(conformal) if conformal else Rules(**self.rules)
            if source := self.calibrate:
                fpr = self.fpr or DEFAULT_FPR
                known, languages = usable(known, rules, fpr, source, run.trained_on(), scope)
                scanned = score_documents(run.detector, known, rules, scope)
                conformal = Conformal.fit(scanned, fpr, source, languages, run)
                if self.save_calibration:
                    conformal.save(self.save_calibration, run)
            if conformal and not self.judge_all:
                scope = scope.within(conformal.languages)
            scanned = score_documents(run.detector, documents, rules, scope)
        findings = Findings(
            run, scanned, rules, conformal, scope, notes.lines(), reader.skipped, problems
        )
        if self.output:
            write_rows(self.output, findings.rows, flat_verdict)
        if self.html:
            write_text(self.html, findings.as_page())
        return findings

    def _check(self, locations: Sequence[str]) -> None:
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
        for kind, path in outputs.items():
            check_output(path, kind, *locations, *filter(None, [self.calibrate, self.calibration]))

    def _rules_of(self, saved: Conformal) -> Rules:
        for name, value in self.rules.items():
            require(
                value == (then := getattr(saved.rules, name)),
                f"{self.calibration} was made with --{name.replace('_', '-')} {then}, and holds "
                "for no other value. Leave that option out, or use --calibrate again.",
            )
        return saved.rules
