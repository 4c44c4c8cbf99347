"""`tasklab audit`: from detectors and a file to audit.json, its page and the attacked texts."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from tasklab.attacks.catalogue import NAMES, Attacks
from tasklab.attacks.edits import EDITS
from tasklab.benchmarks import load
from tasklab.data.formats.records import column_name
from tasklab.data.formats.writing import write_rows
from tasklab.data.reader import Columns, require_existing
from tasklab.data.rows import Row
from tasklab.errors import require
from tasklab.models.hub import SBERT
from tasklab.reports.summary import abstentions
from tasklab.reports.table import as_latex, as_terminal, numbered
from tasklab.tools import argument, option, outputs
from tasklab.tools.audit import report as views
from tasklab.tools.audit.measures import Measures, attack_rows
from tasklab.tools.detector import NamedDetector
from tasklab.tools.naming import DETECTOR, Named, Thresholds, Trust, open_detectors
from tasklab.tools.score_file import ScoreFile, is_altered
from tasklab.util.console import printable, say
from tasklab.util.files import atomic, json_lines, read_json, write_json, write_text
from tasklab.util.settings import SHARE, check_settings, choice, list_of, number, setting, whole

FORMAT = 1
_SETS = {"edits": tuple(EDITS), "all": NAMES, "none": ()}

Attacked = dict[tuple[str, float], list[Row]]
"""The rows under each attack and strength."""


@dataclass(kw_only=True)
class Audit(Attacks):
    runs: Sequence[Named] | Mapping[str, Named] = argument(
        "DETECTOR", f"{DETECTOR}; or a file of scores", (), nargs="*"
    )
    file: str = argument("FILE", "labelled rows, which may all be human")
    output: Path = option("the folder for the report", None, metavar="DIR")
    write_texts: Path | None = option(
        "with no detector: write the texts to be scored elsewhere", None, metavar="FILE"
    )
    by: Sequence[str] = option(
        "count false positives by this column; may be repeated",
        (),
        action="append",
        metavar="COLUMN",
    )
    attacks: list[str] = setting(
        ["edits"],
        "`edits` stands for the nine that need no model.",
        list_of(choice(*_SETS, *NAMES)),
    )
    strength: list[float] = setting(
        [0.2, 1.0], "The shares of possible edits to make.", list_of(SHARE)
    )
    limit: int = setting(200, "The most machine texts to attack.", whole())
    fpr: float = setting(
        0.05, "The false-positive rate at which recall is measured.", number(0, below=1)
    )
    max_words: int | None = setting(None, "Cut every text to this many words first.", whole())
    no_lengths: bool = setting(False, "Skip scoring the texts at several lengths.")
    seed: int = setting(0, "The random seed.", whole(0))
    all_human: bool = setting(False, "Take every text of a file without labels for human.")
    sbert: str = setting(SBERT, "The model that measures how much meaning an attack keeps.")
    threshold: Thresholds = ()
    trust: Trust = ()
    column: Columns = ()
    human: str | None = None

    def __post_init__(self) -> None:
        check_settings(self, "--")
        names = (one for name in self.attacks for one in _SETS.get(name, [name]))
        self.attacks = list(dict.fromkeys(names))
        self.strength = list(dict.fromkeys(self.strength))
        self.by = tuple(map(column_name, self.by))

    def main(self) -> None:
        require(self.output or self.write_texts, "Add -o DIR, for the report.")
        if len(audits := self()) > 1:
            print(as_terminal([views.side_by_side(audits)]))
        for name, audit in audits.items():
            tables = [views.attack_table(audit), *views.fpr_tables(audit)] * (len(audits) == 1)
            lines = [*views.findings(audit), *audit["notes"], f"Page: {self._pages[name]}"]
            parts = [f"{name}:"] * (len(audits) > 1) + lines
            print(
                *(f"{table}\n" for table in tables if table.rows), *map(printable, parts), sep="\n"
            )

    def __call__(self) -> dict[str, dict[str, Any]]:
        """By each detector's name."""
        require(
            bool(self.runs) != bool(self.write_texts),
            "Name one or more detectors before the file, or else use --write-texts.",
        )
        require_existing(self.file)
        if self.write_texts:
            self._write_texts(self.write_texts)
            return {}
        detectors = open_detectors(self.runs, self.trust, self.threshold)
        jobs = dict(zip(numbered(one.title for one in detectors), detectors, strict=True))
        folders = numbered(re.sub(r"[^\w@-]+", "_", name.lower()) for name in jobs)
        is_joint = len(jobs) > 1 and self.output
        if is_joint:
            outputs.require_folder(self.output)
            outputs.check_output(self.output / "attacks.tex", outputs.TABLE, self.file)
            outputs.check_output(self.output / "attacks.pdf", outputs.FIGURE, self.file)
        audits, self._pages = {}, dict[str, Path]()
        for (name, detector), folder in zip(jobs.items(), folders, strict=True):
            own = copy(self)
            own.output = self.output / folder.replace(" #", "-") if is_joint else self.output
            audits[name] = own._audit(detector)
            self._pages[name] = Path(own.output or "", "audit.html")
        if is_joint:
            self._write_side_by_side(audits)
        return audits

    def _write_texts(self, file: Path) -> None:
        """Those that an audit asks about, found by running one."""
        outputs.check_output(file, outputs.TEXTS, self.file)
        require("guided" not in self.attacks, "`guided` needs a detector that answers at once.")
        self.output, recorder = None, _Recorder()  # type: ignore[assignment]
        self._audit(recorder)
        asked = sorted(recorder.rows.values(), key=lambda row: (is_altered(row), row.position or 0))
        write_rows(file, [{"id": row.id, "text": row.text} for row in asked])
        say(
            printable(
                f"Wrote {len(asked):,} texts to {file}. Score them, save `id` and `score` "
                f"in a file, and audit that file on {self.file} with the same options."
            )
        )

    def _audit(self, detector: NamedDetector) -> dict[str, Any]:
        detector.task.require_classes(
            "This run finds boundaries, and an audit needs one that labels whole texts."
        )
        reading: dict[str, Any] = {"all_human": self.all_human, "trained_as": detector.label_map}
        labelled = load(self.file, self.human, self.column, extras=["attack", *self.by], **reading)
        rows = labelled.rows
        require(any(row.text.strip() for row in rows), f"Every text of {self.file} is empty.")
        measures = Measures(detector, rows, self.file, self.max_words)
        if isinstance(detector, ScoreFile):
            unknown = detector.mismatch(labelled.file, needs_all=False)
            require(not unknown, f"The ids of {detector.name} are not of {self.file}: {unknown}.")
            detector.require_own_labels(rows)
            if not detector.has_altered_texts:
                self.attacks, self.no_lengths = [], True
                measures.notes.append("It has no scores of attacked texts: see --write-texts.")
        earlier = self._earlier_files() if self.output else []
        with detector.applying():
            report, attacked = self._measure(measures, detector)
        notes = [*measures.notes, *detector.finish()]
        clean = [row.text for row in measures.humans + measures.machines]
        if outside := detector.scope.count_outside(clean):
            notes.append(
                f"Texts outside the detector's scope: {abstentions(outside)}. They are judged "
                "here, and `predict` would not judge them."
            )
        report |= {"file": Path(printable(self.file)).name, "notes": notes}
        if self.output:  # Only now, so that an earlier audit stays whole if this one fails.
            self._write(report, attacked, earlier)
        return report

    def _measure(
        self, measures: Measures, detector: NamedDetector
    ) -> tuple[dict[str, Any], Attacked]:
        humans, machines = measures.humans, self._sampled(measures.machines)
        settings = {name: getattr(self, name) for name in ("fpr", "limit", "seed", "max_words")}
        groups = {name: measures.groups_by(name) for name in self.by}
        encoder = None if self.write_texts else self.sbert
        report: dict[str, Any] = {
            "format": FORMAT,
            "run": detector.name,
            "settings": settings | self.fetch_models(self.attacks if machines else ()),
            "humans": len(humans),
            "machines": len(measures.machines),
            "threshold": None,
            "false_accusations": None,
            "length": [],
            "attacks": [],
        }

        def add(name: str, strength: float | None, rows: list[Row], originals: Any) -> None:
            recall = measures.recall(rows, originals, self.fpr, encoder)
            report["attacks"].append({"attack": name, "strength": strength} | recall)

        def scores_of(texts: Sequence[str]) -> np.ndarray:
            return np.asarray(detector.judge([Row("", text) for text in texts]).scores)

        if humans:
            say(f"Scoring {len(humans):,} human texts")
            report["threshold"] = measures.threshold(self.fpr)
            report["false_accusations"] = measures.false_positives(groups)
        attacked: Attacked = {}
        if machines:
            add("none", 0, machines, machines)
        for name in self.attacks if machines else ():
            attack = self.attack(name, lambda: (scores_of, detector.digest()))
            for strength in self.strength:
                say(f"Attacking {len(machines):,} machine texts: {name} at {strength:g}")
                rows = attack_rows(machines, attack, strength, self.seed)
                attacked[name, strength] = humans + rows
                add(name, strength, rows, machines)
        for name, every in sorted(measures.attacked.items()):
            add(name, None, rows := self._sampled(every), measures.originals_of(rows))
        if humans and machines and not self.no_lengths:
            say("Scoring at several lengths")
            report["length"] = measures.length_curve(self._sampled(humans), machines)
        return report, attacked

    def _sampled(self, rows: Sequence[Row]) -> list[Row]:
        chosen = np.sort(np.random.default_rng(self.seed).permutation(len(rows))[: self.limit])
        return [rows[position] for position in chosen]

    def _attacked_file(self, attack: str, strength: float) -> Path:
        return self.output / "attacked" / f"{attack}-{strength:g}.jsonl"

    def _earlier_files(self) -> list[Path]:
        """Those that the last audit wrote to attacked/. Any other file in the way is refused."""
        for place in (self.output, self.output / "attacked"):
            outputs.require_folder(place)
        outputs.check_output(report := self.output / "audit.json", outputs.AUDIT, self.file)
        outputs.check_output(self.output / "audit.html", outputs.AUDIT_PAGE, self.file)
        for attack in product(self.attacks, self.strength):
            outputs.check_output(self._attacked_file(*attack), outputs.ATTACKED, self.file)
        self.output.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=self.output).close()  # A read-only folder must not cost the work.
        rows = read_json(report)["attacks"] if report.exists() and report.stat().st_size else []
        files = (
            self._attacked_file(row["attack"], row["strength"])
            for row in rows
            if row["attack"] in NAMES and row["strength"] is not None
        )
        return [f for f in files if f.is_file() and f.resolve() != Path(self.file).resolve()]

    def _write(self, report: views.Audited, attacked: Attacked, earlier: list[Path]) -> None:
        for file in earlier:
            if outputs.is_replaceable(file, outputs.ATTACKED):
                file.unlink()
        for (attack, strength), rows in attacked.items():
            lines = json_lines(_saved(row, attack, strength) for row in rows)
            write_text(self._attacked_file(attack, strength), lines)
        write_json(self.output / "audit.json", report)
        write_text(self.output / "audit.html", views.page(report))

    def _write_side_by_side(self, audits: Mapping[str, views.Audited]) -> None:
        from tasklab.reports import figures

        write_text(self.output / "attacks.tex", as_latex([views.side_by_side(audits)], "attacks"))
        if any(audit["attacks"] for audit in audits.values()):
            with figures.styled(), atomic(self.output / "attacks.pdf") as draft:
                views.figure(audits).savefig(draft, format="pdf")


class _Recorder(NamedDetector):
    """It notes the texts that it is asked about."""

    def __init__(self) -> None:
        nothing: Any = None
        super().__init__(name="", title="", version=[""], digest=nothing, scorer=nothing)
        self.rows: dict[int | str, Row] = {}

    def score(self, rows: Sequence[Row]) -> np.ndarray:
        self.rows |= {row.id: row for row in rows}
        return np.full((len(rows), 2), 0.5)


def _saved(row: Row, attack: str, strength: float) -> dict[str, Any]:
    saved = {key: getattr(row, key) for key in ("id", "text", "label", "model", "source", "group")}
    marks = {"attack": attack, "strength": strength} if row.label else {}
    return {key: value for key, value in saved.items() if value is not None} | marks
