"""One audit, from a run and its rows to what audit.json holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasklab.attacks.catalogue import Arsenal
from tasklab.data.rows import Row
from tasklab.evaluation.thresholds import humans_needed, threshold_at_fpr
from tasklab.features.sbert import Sbert
from tasklab.record.run import Run
from tasklab.tools.audit.accusations import false_accusations, groups_by, length_curve
from tasklab.tools.audit.evasion import Evasion, attack_rows, originals_of
from tasklab.tools.audit.rates import exact_rate
from tasklab.tools.audit.texts import Subject, judge, sampled
from tasklab.util.console import say
from tasklab.util.files import json_lines, write_text

FORMAT = 1


@dataclass(frozen=True)
class Audit:
    run: Run
    subject: Subject
    arsenal: Arsenal
    attacks: Sequence[str]
    strengths: Sequence[float]
    by: Sequence[str]
    fpr: float
    limit: int
    seed: int
    encoder: Sbert
    with_lengths: bool

    def carry_out(self, texts_folder: Path) -> dict[str, Any]:
        humans, detector = self.subject.humans, self.run.detector
        machines = sampled(self.subject.machines, self.limit, self.seed)
        models = self.arsenal.prepare(self.attacks if machines else (), self.strengths)
        groups = {name: groups_by(humans, name) for name in self.by}
        evasion = Evasion(detector, humans, self.fpr, self.encoder)
        found: dict[str, Any] = {
            "format": FORMAT,
            "run": self.run.path.name,
            "settings": {"fpr": self.fpr, "limit": self.limit, "seed": self.seed} | models,
            "humans": len(humans),
            "machines": len(self.subject.machines),
            "threshold": None,
            "false_accusations": None,
            "length": [],
        }
        if humans:
            say(f"Scoring {len(humans):,} human texts")
            judged = evasion.on_humans
            if len(humans) >= humans_needed(self.fpr):
                threshold = threshold_at_fpr(judged.scores, self.fpr)
                flagged = exact_rate(judged.scores > threshold)
                found["threshold"] = {"score": threshold, "fpr": flagged}
            found["false_accusations"] = false_accusations(detector, humans, judged, groups)
        found["attacks"] = [*self._own_attacks(evasion, machines, texts_folder)]
        found["attacks"] += self._attacks_in_file(evasion)
        if humans and machines and self.with_lengths:
            say("Scoring at several lengths")
            sides = [sampled(humans, self.limit, self.seed), machines]
            found["length"] = length_curve(detector, sides)
        return found

    def _own_attacks(
        self, evasion: Evasion, machines: list[Row], folder: Path
    ) -> Iterator[dict[str, Any]]:
        if not machines:
            return
        yield {"attack": "none", "strength": 0} | evasion.measure(machines, machines)
        humans, detector = self.subject.humans, self.run.detector
        for name in self.attacks:
            attack = self.arsenal.attack(
                name, lambda: (lambda own: judge(detector, own).scores, self.run.detector_digest())
            )
            for strength in self.strengths:
                say(f"Attacking {len(machines):,} machine texts: {name} at {strength:g}")
                rows = attack_rows([*humans, *machines], attack, strength, self.seed)
                saved = json_lines(_saved(row, name, strength) for row in rows)
                write_text(folder / attacked_name(name, strength), saved)
                measured = evasion.measure(rows[len(humans) :], machines)
                yield {"attack": name, "strength": strength} | measured

    def _attacks_in_file(self, evasion: Evasion) -> Iterator[dict[str, Any]]:
        for name, every in sorted(self.subject.attacked.items()):
            rows = sampled(every, self.limit, self.seed)
            originals = list(originals_of(rows, self.subject.machines))
            yield {"attack": name, "strength": None} | evasion.measure(rows, originals)


def attacked_name(attack: str, strength: float) -> str:
    return f"{attack}-{strength:g}.jsonl"


def _saved(row: Row, attack: str, strength: float) -> dict[str, Any]:
    known = {"model": row.model, "source": row.source, "group": row.group}
    marks = {"attack": attack, "strength": strength} if row.label else {}
    named = {name: value for name, value in known.items() if value is not None}
    return {"id": row.id, "text": row.text, "label": row.label} | named | marks
