"""What the extractors on causal language models share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tasklab.context import current
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.features.pretrained import Pretrained, Wanted
from tasklab.models.hub import MODEL, REVISION
from tasklab.models.lm.engine import Scorer
from tasklab.models.lm.statistics import statistic
from tasklab.models.pretrained import PRECISION
from tasklab.util.settings import setting, whole
from tasklab.util.texts import per_text

BASE, INSTRUCT = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"

Value = TypeVar("Value")


@dataclass(kw_only=True)
class LanguageModels(Pretrained):
    precision: str = PRECISION()
    max_tokens: int = setting(256, "The context, in tokens.", whole(4))
    stride: int | None = setting(
        None, "Read all of a long text, in windows this many tokens apart. Unset, it is cut."
    )

    # The statistics rest on ranks and small differences, which bfloat16 would blur.
    on_tensor_cores = "tf32"

    def prepare(self) -> dict[str, Any]:
        self._scorer().check()
        return super().prepare()

    def _scorer(self) -> Scorer:
        partner = self._snapshots().get(f"{self.node}.partner")
        reading = self._precision, self.max_tokens, self.stride
        return Scorer(self._snapshot, self.node, partner, *reading)

    def _once(
        self, measure: Callable[[list[str]], Iterable[Value]], texts: Sequence[str]
    ) -> list[Value]:
        """The folds share what a method measures under the same settings and models."""
        name = repr([self, self._snapshots(), self._precision]), measure.__name__
        return per_text(name, texts, measure)


@dataclass(kw_only=True)
class OneModel(LanguageModels):
    model: str = MODEL(BASE)
    revision: str | None = REVISION()


@dataclass(kw_only=True)
class ModelPair(OneModel):
    partner: str = setting(INSTRUCT, "A second model, fetched only for the statistics of a pair.")
    partner_revision: str | None = REVISION()

    def _needs_partner(self) -> bool:
        return True

    def _wanted(self) -> Wanted:
        partner = {f"{self.node}.partner": (self.partner, self.partner_revision)}
        return super()._wanted() | (partner if self._needs_partner() else {})


def statistic_names(statistics: Iterable[str]) -> list[str]:
    """One for each value that `summarise` gives."""
    widths = ((name, statistic(name).width) for name in statistics)
    return [
        f"{name} {n + 1}" if width > 1 else name for name, width in widths for n in range(width)
    ]


class Measured(OneModel):
    """Values that are measured once for each text, and may be undefined for some.

    An undefined value becomes the median human's, so that a lack of evidence flags no one.
    """

    state_file = "typical.json"

    def fit(self, rows: Dataset) -> None:
        values = np.stack(self._once(self._tallied, column(rows, "text")))
        humans = np.ma.masked_invalid(values[numbers(rows, "label") == HUMAN])
        self._state = np.ma.median(humans, axis=0).filled(0).tolist()

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return self._filled(self._once(self._tallied, texts))

    def _measure(self, texts: list[str]) -> list[np.ndarray]:
        """A row for each text, with NaN where a value is undefined."""
        raise NotImplementedError

    def _tallied(self, texts: list[str]) -> list[np.ndarray]:
        rows = self._measure(texts)
        current().tally(
            f"{self.node}: texts too short for a statistic, which is undefined and taken to be "
            "the median human's",
            [text for text, row in zip(texts, rows, strict=True) if np.isnan(row).any()],
        )
        return rows

    def _filled(self, rows: list[np.ndarray]) -> np.ndarray:
        return np.where(np.isnan(rows), self._state, rows)


def mean_and_spread(values: np.ndarray) -> list[list[float]]:
    """Of each column, over the rows where it is defined."""
    defined = np.ma.masked_invalid(values)
    return [defined.mean(axis=0).filled(0).tolist(), defined.std(axis=0).filled(0).tolist()]


def standardised(values: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """0, which flags no one, where a value is undefined or where the humans did not vary."""
    is_known = (spreads > 1e-9) & ~np.isnan(values)
    return np.asarray(np.divide(values - means, spreads, np.zeros_like(values), where=is_known))
