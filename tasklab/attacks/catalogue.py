"""Every attack by name, and the models that some of them need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tasklab.attacks.edits import EDITS
from tasklab.attacks.paraphrase import PROMPT, Paraphrase
from tasklab.attacks.substitution import Guided, Scorer, Substitution
from tasklab.errors import require, require_choice, require_whole
from tasklab.models.hub import fetch_model
from tasklab.models.lm.writer import Writer

Attack = Callable[[Sequence[str], float, int], list[str]]
"""Of texts, a strength (the share of possible places that it changes) and a seed."""

NAMES = (*EDITS, "paraphrase", "substitution", "guided")


@dataclass(frozen=True)
class Arsenal:
    prefix: str
    """What stands before a setting's name in messages."""
    paraphraser: str = "google/flan-t5-base"
    prompt: str = PROMPT
    substituter: str = "distilbert/distilroberta-base"
    queries: int = 20

    def prepare(self, names: Sequence[str], strengths: Sequence[float]) -> dict[str, Any]:
        """Check the settings and fetch the models. Returns what decides these attacks."""
        for name in names:
            require_choice(f"Each of {self.prefix}attacks", name, *NAMES)
        for strength in strengths:
            require(
                isinstance(strength, int | float) and 0 <= strength <= 1,
                f"{self.prefix}strength is a share, from 0 to 1, not {strength!r}.",
            )
        used: dict[str, Any] = {}
        if "paraphrase" in names:
            require("{text}" in self.prompt, f"{self.prefix}prompt must hold {{text}}.")
            self._writer().check()
            used |= {"paraphraser": self._writer().model.revision, "prompt": self.prompt}
        if {"substitution", "guided"}.intersection(names):
            self._substitution().check()
            used["substituter"] = self._substitution().model.revision
        if "guided" in names:
            require_whole(f"{self.prefix}queries", self.queries, 2, 10_000)
            used["queries"] = self.queries
        return used

    def attack(self, name: str, victim: Callable[[], tuple[Scorer, str]]) -> Attack:
        """`victim` gives a detector's scores and its identity. Only `guided` calls it."""
        if name in EDITS:
            return EDITS[name]
        if name == "paraphrase":
            return Paraphrase(self._writer(), self.prompt)
        if name == "substitution":
            return self._substitution()
        return Guided(self._substitution(), *victim(), self.queries)

    def _writer(self) -> Writer:
        key = f"{self.prefix}paraphraser"
        return Writer(fetch_model(self.paraphraser, None, key), key)

    def _substitution(self) -> Substitution:
        key = f"{self.prefix}substituter"
        return Substitution(fetch_model(self.substituter, None, key), key)
