"""Statistics of a text under a causal language model, or under a pair of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tasklab.contracts import Direction
from tasklab.errors import require, require_choice
from tasklab.features.measured import Measured
from tasklab.features.pretrained import Wanted
from tasklab.models.lm.scorer import Reader
from tasklab.models.lm.statistics import STATISTICS, summarise
from tasklab.text.sentences import Span

BASE, INSTRUCT = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Lm(Measured):
    statistics: list[str] = field(
        default_factory=lambda: ["log_likelihood", "log_rank", "entropy", "lrr", "fast_detectgpt"]
    )
    model: str = BASE
    revision: str | None = None
    partner: str = INSTRUCT
    """Fetched and run only for the statistics that compare two models."""
    partner_revision: str | None = None
    precision: str = "float32"
    max_tokens: int = 256
    stride: int | None = None

    node: ClassVar[str] = "lm"
    version: ClassVar[int] = 1

    @property
    def machine_is(self) -> Direction | None:
        return STATISTICS[self.statistics[0]].machine_is

    def prepare(self) -> dict[str, Any]:
        require(
            isinstance(self.statistics, list) and self.statistics,
            "lm.statistics must be a list, such as lm.statistics=[log_rank].",
        )
        for name in self.statistics:
            require_choice("Each of lm.statistics", name, *STATISTICS)
        self._reader().check()
        return self._identity()

    def transform_spans(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> np.ndarray:
        read = zip(self._reader().whole().read(texts), spans, strict=True)
        rows = [summarise(t.within(*span), self.statistics) for t, own in read for span in own]
        return self._filled(np.stack(rows))

    def _wanted(self) -> Wanted:
        wanted = {"lm.model": (self.model, self.revision)}
        if any(STATISTICS[name].needs_partner for name in self.statistics):
            wanted["lm.partner"] = (self.partner, self.partner_revision)
        return wanted

    def _reader(self) -> Reader:
        models = tuple(self._snapshots().values())
        return Reader(models, "lm", self.precision, self.max_tokens, self.stride)

    def _measure(self, texts: list[str]) -> list[np.ndarray]:
        return [summarise(tokens, self.statistics) for tokens in self._reader().read(texts)]
