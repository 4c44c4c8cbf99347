"""DetectGPT (Mitchell et al., 2023): how far a text's likelihood falls when it is reworded."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tasklab.context import Context, using
from tasklab.contracts import Direction
from tasklab.errors import require_number, require_whole
from tasklab.features.lm import BASE
from tasklab.features.measured import Measured
from tasklab.features.pretrained import Wanted
from tasklab.models.lm import refills
from tasklab.models.lm.scorer import Reader
from tasklab.models.lm.statistics import log_likelihood
from tasklab.models.lm.tokens import ScoredTokens


@dataclass
class DetectGpt(Measured):
    model: str = BASE
    revision: str | None = None
    filler: str = "google-t5/t5-small"
    filler_revision: str | None = None
    perturbations: int = 10
    masked_share: float = 0.15
    precision: str = "float32"
    max_tokens: int = 256
    stride: int | None = None

    machine_is: ClassVar[Direction] = "higher"
    node: ClassVar[str] = "detectgpt"
    version: ClassVar[int] = 1

    def prepare(self) -> dict[str, Any]:
        require_whole("detectgpt.perturbations", self.perturbations, 2)
        require_number("detectgpt.masked_share", self.masked_share, 0.01, below=0.6)
        self._reader().check()
        self._refiller().check()
        return self._identity()

    def _wanted(self) -> Wanted:
        return {
            "detectgpt.model": (self.model, self.revision),
            refills.KEY: (self.filler, self.filler_revision),
        }

    def _reader(self) -> Reader:
        return Reader((self._snapshot,), "detectgpt", self.precision, self.max_tokens, self.stride)

    def _refiller(self) -> refills.Refiller:
        filler = self._snapshots()[refills.KEY]
        return refills.Refiller(filler, self.perturbations, self.masked_share)

    def _measure(self, texts: list[str]) -> list[np.ndarray]:
        originals = self._reader().read(texts)
        # Only the part that the model reads is worth rewording.
        copies = self._refiller().perturb([tokens.passage() for tokens in originals])
        with using(tally=Context.tally):
            scored = self._reader().read([copy for own in copies for copy in own])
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
