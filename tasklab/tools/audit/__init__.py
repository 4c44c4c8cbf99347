"""One audit, from a detector and a file to audit.json, its page and the attacked texts."""

from collections.abc import Iterator, Mapping, Sequence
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
from tasklab.data.rows import Row
from tasklab.errors import require
from tasklab.evaluation.metrics import humans_needed
from tasklab.features.sbert import Sbert
from tasklab.reports.summary import abstentions
from tasklab.reports.table import Table, percent, render_page, show_rate
from tasklab.tools import argument, option, outputs
from tasklab.tools.audit.measures import SMALLEST_GROUP, Measures, attack_rows
from tasklab.tools.detector import DetectorCommand
from tasklab.util.console import printable, say
from tasklab.util.files import json_lines, read_json, write_json, write_text
from tasklab.util.settings import SHARE, check_settings, choice, list_of, number, setting, whole

FORMAT = 1
_SETS = {"edits": tuple(EDITS), "all": NAMES, "none": ()}

Audited = Mapping[str, Any]
Attacked = dict[tuple[str, float], list[Row]]
"""The rows under each attack and strength."""


@dataclass(kw_only=True)
class Audit(Attacks, DetectorCommand):
    file: str = argument("FILE", "labelled rows; human rows alone will do")
    output: Path = option("for the report", None, required=True, metavar="DIR")
    by: Sequence[str] = option(
        "group human texts; may be repeated", (), action="append", metavar="COLUMN"
    )
    attacks: list[str] = setting(
        ["edits"], "`edits` are the first nine.", list_of(choice(*_SETS, *NAMES))
    )
    strength: list[float] = setting([0.2, 1.0], "Shares of the places to change.", list_of(SHARE))
    limit: int = setting(200, "Machine texts for each attack.", whole())
    fpr: float = setting(0.05, "The rate that fixes the threshold.", number(0, below=1))
    max_words: int | None = setting(None, "Cut every text to this many words first.", whole())
    no_lengths: bool = setting(False, "Skip scoring the texts at several lengths.")
    seed: int = setting(0, "For the samples and the attacks.", whole(0))
    all_human: bool = setting(False, "Take every text of a file without labels for human.")
    sbert: str = setting(Sbert.model, "The model that measures the meaning kept.")
    human: str | None = None

    def __post_init__(self) -> None:
        check_settings(self, "--")
        names = (one for name in self.attacks for one in _SETS.get(name, [name]))
        self.attacks = list(dict.fromkeys(names))
        self.strength = list(dict.fromkeys(self.strength))
        self.by = tuple(map(column_name, self.by))

    def main(self) -> None:
        audit = self()
        tables = [str(t) for t in (_attack_table(audit), *_fpr_tables(audit)) if t.rows]
        lines = [*_findings(audit), *audit["notes"], f"Page: {self.output / 'audit.html'}"]
        print(*tables, "\n".join(map(printable, lines)), sep="\n\n")

    def __call__(self) -> dict[str, Any]:
        detector = self.detector
        detector.task.require_classes(
            "This run finds boundaries, and an audit needs one that labels whole texts."
        )
        reading: dict[str, Any] = {"all_human": self.all_human, "trained_as": detector.label_map}
        rows = load(self.file, self.human, self.column, extras=["attack", *self.by], **reading).rows
        require(any(row.text.strip() for row in rows), f"Every text of {self.file} is empty.")
        measures = Measures(detector, rows, self.file, self.max_words)
        earlier = self._earlier_files() if self.output else []
        with detector.applying():
            report, attacked = self._measure(measures)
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

    def _measure(self, measures: Measures) -> tuple[dict[str, Any], Attacked]:
        humans, machines = measures.humans, self._sampled(measures.machines)
        settings = {name: getattr(self, name) for name in ("fpr", "limit", "seed", "max_words")}
        groups, encoder = {name: measures.groups_by(name) for name in self.by}, Sbert(self.sbert)
        report: dict[str, Any] = {
            "format": FORMAT,
            "run": self.detector.name,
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
            return np.asarray(measures.judge(texts).scores)

        if humans:
            say(f"Scoring {len(humans):,} human texts")
            report["threshold"] = measures.threshold(self.fpr)
            report["false_accusations"] = measures.false_positives(groups)
        attacked: Attacked = {}
        if machines:
            add("none", 0, machines, machines)
        for name in self.attacks if machines else ():
            attack = self.attack(name, lambda: (scores_of, self.detector.digest()))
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

    def _write(self, report: Audited, attacked: Attacked, earlier: list[Path]) -> None:
        for file in earlier:
            if outputs.is_replaceable(file, outputs.ATTACKED):
                file.unlink()
        for (attack, strength), rows in attacked.items():
            lines = json_lines(_saved(row, attack, strength) for row in rows)
            write_text(self._attacked_file(attack, strength), lines)
        write_json(self.output / "audit.json", report)
        page = render_page(
            Path(__file__).with_name("audit.html"),
            audit=report,
            findings=list(_findings(report)),
            attacks=_attack_table(report),
            accusations=list(_fpr_tables(report)),
            lengths=_length_table(report),
        )
        write_text(self.output / "audit.html", page)


def _saved(row: Row, attack: str, strength: float) -> dict[str, Any]:
    saved = {key: getattr(row, key) for key in ("id", "text", "label", "model", "source", "group")}
    marks = {"attack": attack, "strength": strength} if row.label else {}
    return {key: value for key, value in saved.items() if value is not None} | marks


def _shown(rate: Mapping[str, Any] | None) -> str:
    return show_rate(rate) if rate and rate["value"] is not None else "-"


def _name(attack: Mapping[str, Any]) -> str:
    if attack["strength"] is None:
        return f"{attack['attack']} (in the file)"
    return "none" if attack["attack"] == "none" else f"{attack['attack']} at {attack['strength']:g}"


def _attack_table(audit: Audited) -> Table:
    headers = ["attack", "texts", "changed", "meaning kept", "AUROC"]
    headers += [f"recall at {100 * audit['settings']['fpr']:g}% FPR", "recall, own decision"]
    rows = [
        [
            _name(row),
            row["texts"],
            "-" if row["changed"] is None else row["changed"],
            "-" if row["similarity"] is None else f"{row['similarity']:.3f}",
            *(_shown(row[key]) for key in ("auroc", "recall", "own_recall")),
        ]
        for row in audit["attacks"]
    ]
    return Table(headers, rows)


def _fpr_tables(audit: Audited) -> Iterator[Table]:
    if not (false_positives := audit["false_accusations"]):
        return
    for name, row in false_positives["by"].items():
        cut = f"cut to {row['equal_words']} words"
        yield Table(
            [name, "texts", "median words", "flagged", "texts long enough", f"flagged, {cut}"],
            [
                [
                    group,
                    *(rates["whole"]["of"], f"{rates['median_words']:.0f}"),
                    _shown(rates["whole"]),
                    *(rates["at_equal_length"]["of"], _shown(rates["at_equal_length"])),
                ]
                for group, rates in row["groups"].items()
            ],
        )
    bands = false_positives["by_length"] | {"all": false_positives["all"]}
    yield Table(["words", "texts", "flagged"], [[k, v["of"], _shown(v)] for k, v in bands.items()])


def _length_table(audit: Audited) -> Table:
    headers = ["words", "humans flagged", "recall", "balanced accuracy", "AUROC"]
    shares = ("balanced_accuracy", "auroc", "total_variation", "auroc_bound")
    rows = [
        [row["words"], _shown(row["fpr"]), _shown(row["recall"])]
        + [percent(row[name]) for name in shares]
        for row in audit["length"]
    ]
    return Table([*headers, "total variation, at least", "bound at that"], rows)


def _findings(audit: Audited) -> Iterator[str]:
    if false_positives := audit["false_accusations"]:
        rate = false_positives["all"]
        yield f"It accuses {rate['flagged']:,} of {rate['of']:,} human texts: {_shown(rate)}%."
        for column, row in false_positives["by"].items():
            rates = {k: v["whole"] for k, v in row["groups"].items()}
            large = [name for name in rates if rates[name]["of"] >= SMALLEST_GROUP]
            worst = max(large, key=lambda name: rates[name]["value"], default=None)
            if len(large) > 1 and rates[worst]["flagged"]:
                yield f"By {column}, it accuses {worst} most often: {_shown(rates[worst])}%."
    else:
        yield "No human text was scored, so there is no AUROC and no threshold to fix."
    key = "recall" if audit["threshold"] else "own_recall"
    if false_positives and not audit["threshold"] and audit["attacks"]:
        needed = humans_needed(fpr := audit["settings"]["fpr"])
        yield (
            f"Recall at {100 * fpr:g}% FPR is undefined: it needs {needed:,} human texts, where "
            "duplicates and groups count once."
        )
    clean = next((row[key] for row in audit["attacks"] if row["attack"] == "none"), None)
    if attacks := [row for row in audit["attacks"] if row["attack"] != "none"]:
        worst = min(attacks, key=lambda row: row[key]["value"])
        if clean and worst[key]["value"] >= clean["value"]:
            yield f"No attack lowers recall, which is {_shown(clean)}% without one."
        else:
            before = f", against {_shown(clean)}% without an attack" if clean else ""
            yield f"Recall is lowest under {_name(worst)}: {_shown(worst[key])}%{before}."
    if threshold := audit["threshold"] if audit["attacks"] else None:
        yield (
            f"The fixed threshold flags {threshold['fpr']['flagged']:,} of the "
            f"{audit['humans']:,} clean human texts."
        )
