"""Every attack by name, and the models that some of them need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from tasklab.attacks.edits import EDITS, PROMPT, Scorer
from tasklab.errors import require
from tasklab.models.hub import fetch_model
from tasklab.util.settings import setting, whole

if TYPE_CHECKING:  # They need torch, and every run reads the settings here.
    from tasklab.attacks.substitution import Substitution
    from tasklab.models.lm.writer import Writer

Attack = Callable[[Sequence[str], float, int], list[str]]
"""Of texts, a strength (the share of possible places that it changes) and a seed."""

NAMES = (*EDITS, "paraphrase", "substitution", "guided")


@dataclass(kw_only=True)
class Attacks:
    paraphraser: str = setting("google/flan-t5-base", "The model of the `paraphrase` attack.")
    prompt: str = setting(PROMPT, "For the paraphraser.")
    substituter: str = setting("distilbert/distilroberta-base", "For `substitution` and `guided`.")
    queries: int = setting(20, "The scores that `guided` may ask for a text.", whole(2, 10_000))

    prefix: ClassVar[str] = "--"
    """What stands before a setting's name in messages."""

    def fetch_models(self, names: Sequence[str]) -> dict[str, Any]:
        """Returns what decides these attacks."""
        used: dict[str, Any] = {}
        if "paraphrase" in names:
            require("{text}" in self.prompt, f"{self.prefix}prompt must hold {{text}}.")
            self._writer().check()
            used |= {"paraphraser": self._writer().model.revision, "prompt": self.prompt}
        if {"substitution", "guided"}.intersection(names):
            self._substitution().check()
            used["substituter"] = self._substitution().model.revision
        if "guided" in names:
            used["queries"] = self.queries
        return used

    def attack(self, name: str, victim: Callable[[], tuple[Scorer, str]]) -> Attack:
        """`victim` gives a detector's scores and its identity. Only `guided` calls it."""
        if name in EDITS:
            return EDITS[name]
        from tasklab.attacks.paraphrase import Paraphrase
        from tasklab.attacks.substitution import Guided

        if name == "paraphrase":
            return Paraphrase(self._writer(), self.prompt)
        if name == "substitution":
            return self._substitution()
        return Guided(self._substitution(), *victim(), self.queries)

    def _writer(self) -> "Writer":
        from tasklab.models.lm.writer import Writer

        key = f"{self.prefix}paraphraser"
        return Writer(fetch_model(self.paraphraser, None, key), key)

    def _substitution(self) -> "Substitution":
        from tasklab.attacks.substitution import Substitution

        key = f"{self.prefix}substituter"
        return Substitution(fetch_model(self.substituter, None, key), key)
