"""DetectGPT (Mitchell et al., 2023): how far a text's likelihood falls when it is reworded."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from tasklab.context import Context, using
from tasklab.contracts import Direction
from tasklab.features.language_models import Measured, OneModel
from tasklab.features.pretrained import Wanted
from tasklab.models.hub import REVISION
from tasklab.models.lm import refills
from tasklab.models.lm.statistics import ScoredTokens, log_likelihood
from tasklab.util.settings import number, setting, whole


@dataclass
class DetectGpt(OneModel, Measured):
    filler: str = setting("google-t5/t5-small", "The model that rewrites masked words.", shown=True)
    filler_revision: str | None = REVISION()
    perturbations: int = setting(10, "Reworded copies of each text.", whole(2))
    masked_share: float = setting(0.15, "Of a text's words, in each copy.", number(0.01, 0.6))

    machine_is: ClassVar[Direction] = "higher"
    node: ClassVar[str] = "detectgpt"
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        self._scorer(self._snapshot).check()
        self._refiller().check()
        return self._identity()

    def feature_names(self) -> list[str]:
        return ["discrepancy"]

    def _wanted(self) -> Wanted:
        return super()._wanted() | {refills.KEY: (self.filler, self.filler_revision)}

    def _refiller(self) -> refills.Refiller:
        filler = self._snapshots()[refills.KEY]
        return refills.Refiller(filler, self.perturbations, self.masked_share)

    def _measure(self, texts: list[str]) -> list[np.ndarray]:
        originals = self._scorer(self._snapshot).read(texts)
        # Only the part that the model reads is worth rewording.
        copies = self._refiller().perturb([tokens.passage() for tokens in originals])
        with using(tally=Context.tally):
            scored = self._scorer(self._snapshot).read(list(chain(*copies)))
        size = self.perturbations
        return [
            np.array([discrepancy(original, scored[number * size : (number + 1) * size])])
            for number, original in enumerate(originals)
        ]


def discrepancy(original: ScoredTokens, copies: list[ScoredTokens]) -> float:
    likelihoods = [log_likelihood(copy) for copy in copies if len(copy)]
    if not len(original) or len(set(likelihoods)) < 2:
        return np.nan
    return float((log_likelihood(original) - np.mean(likelihoods)) / np.std(likelihoods, ddof=1))
