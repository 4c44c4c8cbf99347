"""Statistics of a text under a causal language model, or under a pair of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tasklab.contracts import Direction
from tasklab.features.pretrained import Measured, ModelPair, statistic_names
from tasklab.models.statistics import STATISTICS, statistic, summarise
from tasklab.text.segments import Span
from tasklab.util.settings import Rule, choice, list_of, setting


@dataclass
class Lm(ModelPair, Measured):
    statistics: list[str] = setting(
        ["log_likelihood", "log_rank", "entropy", "lrr", "fast_detectgpt"],
        "Built-in statistics, or your own as `MODULE.FUNCTION`.",
        list_of(
            Rule(choice(*STATISTICS).words, lambda name: name in STATISTICS or "." in str(name))
        ),
    )

    node = "lm"
    version = 1

    @property
    def machine_is(self) -> Direction | None:  # type: ignore[override]
        return statistic(self.statistics[0]).machine_is

    @property
    def short_name(self) -> str:
        return self.statistics[0] if len(self.statistics) == 1 else "lm"

    def transform_spans(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> np.ndarray:
        read = self._scorer().read_spans(texts, spans)
        return self._filled([summarise(tokens, self.statistics) for tokens in read])

    @property
    def imported_code(self) -> list[str]:
        return [name for name in self.statistics if name not in STATISTICS]

    def feature_names(self) -> list[str]:
        return statistic_names(self.statistics)

    def _needs_partner(self) -> bool:
        return any(statistic(name).needs_partner for name in self.statistics)

    def _measure(self, texts: list[str]) -> list[np.ndarray]:
        return [summarise(tokens, self.statistics) for tokens in self._scorer().read(texts)]
