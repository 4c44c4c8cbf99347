"""One audit, from a run and a file to audit.json and its page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tasklab.attacks.catalogue import NAMES, Attacks
from tasklab.attacks.edits import EDITS
from tasklab.benchmarks import load
from tasklab.data.formats.records import column_name
from tasklab.data.reader import Columns
from tasklab.data.rows import Row
from tasklab.errors import require
from tasklab.features.sbert import Sbert
from tasklab.record.run import Run
from tasklab.reports.summary import abstentions
from tasklab.tools.applying import Notes
from tasklab.tools.audit.accusations import false_accusations, groups_by, length_curve
from tasklab.tools.audit.evasion import Evasion, attack_rows, originals_of
from tasklab.tools.audit.folder import attacked_name, drafting, write_attacked
from tasklab.tools.audit.presentation import as_page
from tasklab.tools.audit.texts import Texts, judge, sampled
from tasklab.util.console import printable, say
from tasklab.util.files import write_json, write_text
from tasklab.util.settings import SHARE, check_settings, choice, list_of, number, setting, whole

FORMAT = 1
_SETS = {"edits": tuple(EDITS), "all": NAMES, "none": ()}


@dataclass(kw_only=True)
class Audit(Attacks):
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
    by: Sequence[str] = ()
    human: str | None = None
    column: Columns = ()

    def __post_init__(self) -> None:
        check_settings(self, "--")
        self.attacks = list(
            dict.fromkeys(a for name in self.attacks for a in _SETS.get(name, [name]))
        )
        self.strength = list(dict.fromkeys(self.strength))
        self.by = tuple(map(column_name, self.by))

    def __call__(self, run: Run, file: str, folder: Path) -> dict[str, Any]:
        run.record.dataset.evaluation().task.require_classes(
            "This run finds boundaries, and an audit needs one that labels whole texts."
        )
        rows = load(
            file,
            self.human,
            self.column,
            extras=["attack", *self.by],
            all_human=self.all_human,
            trained_as=run.record.dataset.label_map,
        ).rows
        require(any(row.text.strip() for row in rows), f"Every text of {file} is empty.")
        texts = Texts.unseen(rows, file, run.trained_on(), self.max_words)
        wanted = [attacked_name(name, share) for name in self.attacks for share in self.strength]
        with drafting(folder, file, wanted) as draft, (noted := Notes(run)).applying():
            report = self._measure(run, texts, draft)
        notes = noted.lines()
        clean = [row.text for row in texts.humans + texts.machines]
        if outside := run.detector.scope.count_outside(clean):
            notes.append(
                f"Texts outside the detector's scope: {abstentions(outside)}. They are judged "
                "here, and `predict` would not judge them."
            )
        report |= {"file": Path(printable(file)).name, "notes": [*texts.notes, *notes]}
        write_json(folder / "audit.json", report)
        write_text(folder / "audit.html", as_page(report))
        return report

    def _measure(self, run: Run, texts: Texts, draft: Path) -> dict[str, Any]:
        humans, machines = texts.humans, sampled(texts.machines, self.limit, self.seed)
        settings = {name: getattr(self, name) for name in ("fpr", "limit", "seed", "max_words")}
        groups = {name: groups_by(humans, name) for name in self.by}
        evasion = Evasion(run.detector, texts, self.fpr, Sbert(self.sbert))
        report: dict[str, Any] = {
            "format": FORMAT,
            "run": run.path.name,
            "settings": settings | self.fetch_models(self.attacks if machines else ()),
            "humans": len(humans),
            "machines": len(texts.machines),
            "threshold": None,
            "false_accusations": None,
            "length": [],
        }
        if humans:
            say(f"Scoring {len(humans):,} human texts")
            report["threshold"] = evasion.threshold()
            report["false_accusations"] = false_accusations(
                run.detector, texts, evasion.on_humans, groups
            )
        report["attacks"] = list(self._attack(run, evasion, machines, draft)) if machines else []
        for name, every in sorted(texts.attacked.items()):
            rows = sampled(every, self.limit, self.seed)
            measured = evasion.measure(rows, list(originals_of(rows, texts.machines)))
            report["attacks"].append({"attack": name, "strength": None} | measured)
        if humans and machines and not self.no_lengths:
            say("Scoring at several lengths")
            sides = [sampled(humans, self.limit, self.seed), machines]
            report["length"] = length_curve(run.detector, texts, sides)
        return report

    def _attack(
        self, run: Run, evasion: Evasion, machines: list[Row], draft: Path
    ) -> Iterator[dict[str, Any]]:
        def scores_of(texts: Sequence[str]) -> np.ndarray:
            return np.asarray(judge(run.detector, texts).scores)

        humans = evasion.texts.humans
        yield {"attack": "none", "strength": 0} | evasion.measure(machines, machines)
        for name in self.attacks:
            attack = self.attack(name, lambda: (scores_of, run.detector_digest()))
            for strength in self.strength:
                say(f"Attacking {len(machines):,} machine texts: {name} at {strength:g}")
                rows = attack_rows([*humans, *machines], attack, strength, self.seed)
                write_attacked(draft, rows, name, strength)
                measured = evasion.measure(rows[len(humans) :], machines)
                yield {"attack": name, "strength": strength} | measured
