"""Every attack by name, and the models that some of them need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from tasklab.attacks.edits import EDITS, QueryScores
from tasklab.errors import require
from tasklab.models.hub import Snapshot, fetch_model
from tasklab.util.settings import setting, whole

Attack = Callable[[Sequence[str], float, int], list[str]]
"""Of texts, a strength (the share of possible places that it changes) and a seed."""

NAMES = (*EDITS, "paraphrase", "substitution", "guided")


@dataclass(kw_only=True)
class Attacks:
    paraphraser: str = setting("google/flan-t5-base", "The model of the `paraphrase` attack.")
    prompt: str = setting("Paraphrase this sentence: {text}", "What the paraphraser is asked.")
    substituter: str = setting("distilbert/distilroberta-base", "The model that replaces words.")
    queries: int = setting(
        20, "How often `guided` may query the detector for each text.", whole(2, 10_000)
    )

    prefix: ClassVar[str] = "--"
    """What stands before a setting's name in messages."""

    def fetch_models(self, names: Sequence[str]) -> dict[str, Any]:
        """Returns what decides these attacks."""
        used: dict[str, Any] = {"queries": self.queries} if "guided" in names else {}
        if set(names) <= set(EDITS):
            return used
        from tasklab.attacks.rewording import Paraphraser, Substitution

        if "paraphrase" in names:
            require("{text}" in self.prompt, f"{self.prefix}prompt must hold {{text}}.")
            (writer := Paraphraser(*self._model("paraphraser"), self.prompt)).check()
            used |= {"paraphraser": writer.model.revision, "prompt": self.prompt}
        if {"substitution", "guided"}.intersection(names):
            (substitution := Substitution(*self._model("substituter"))).check()
            used["substituter"] = substitution.model.revision
        return used

    def attack(self, name: str, victim: Callable[[], tuple[QueryScores, str]]) -> Attack:
        """`victim` gives a detector's scores and its identity. Only `guided` calls it."""
        if name in EDITS:
            return EDITS[name]
        # They need torch, and every run reads the settings here.
        from tasklab.attacks.rewording import Guided, Paraphraser, Substitution

        if name == "paraphrase":
            return Paraphraser(*self._model("paraphraser"), self.prompt)
        if name == "substitution":
            return Substitution(*self._model("substituter"))
        return Guided(*self._model("substituter"), *victim(), self.queries)

    def _model(self, name: str) -> tuple[Snapshot, str]:
        return fetch_model(getattr(self, name), None, self.prefix + name), self.prefix + name
