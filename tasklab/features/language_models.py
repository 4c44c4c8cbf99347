"""What the extractors on causal language models share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tasklab.context import current
from tasklab.data.rows import Dataset, column, numbers
from tasklab.data.task import HUMAN
from tasklab.features.pretrained import Pretrained, Wanted
from tasklab.models.hub import MODEL, REVISION, Snapshot
from tasklab.models.lm.scorer import Scorer
from tasklab.models.lm.statistics import statistic
from tasklab.models.pretrained import PRECISION
from tasklab.util.files import read_json, write_json
from tasklab.util.settings import setting, whole
from tasklab.util.texts import per_text

BASE, INSTRUCT = "HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(kw_only=True)
class LanguageModels(Pretrained):
    precision: str = PRECISION()
    max_tokens: int = setting(256, "The context, in tokens.", whole(4))
    stride: int | None = setting(
        None, "Read all of a long text, in windows this many tokens apart. Unset, it is cut."
    )

    # The statistics rest on ranks and small differences, which bfloat16 would blur.
    on_tensor_cores: ClassVar[str] = "tf32"

    def prepare(self) -> dict[str, Any]:
        self._scorer().check()
        return self._identity()

    def _scorer(self, *models: Snapshot) -> Scorer:
        """Of the given models, or of all."""
        models = models or tuple(self._snapshots().values())
        return Scorer(models, self.node, self._precision, self.max_tokens, self.stride)


@dataclass(kw_only=True)
class OneModel(LanguageModels):
    model: str = MODEL(BASE)
    revision: str | None = REVISION()


@dataclass(kw_only=True)
class ModelPair(OneModel):
    partner: str = setting(INSTRUCT, "A second model, fetched only for the statistics of a pair.")
    partner_revision: str | None = REVISION()

    def _statistics(self) -> Iterable[str]:
        raise NotImplementedError

    def _wanted(self) -> Wanted:
        wanted = super()._wanted()
        if any(statistic(name).needs_partner for name in self._statistics()):
            wanted[f"{self.node}.partner"] = (self.partner, self.partner_revision)
        return wanted


def statistic_names(statistics: Iterable[str]) -> list[str]:
    """One for each value that `summarise` gives."""
    widths = ((name, statistic(name).width) for name in statistics)
    return [
        f"{name} {n + 1}" if width > 1 else name for name, width in widths for n in range(width)
    ]


class Measured(Pretrained):
    """Values that are measured once for each text, and may be undefined for some.

    An undefined value becomes the median human's, so that a lack of evidence flags no one.
    """

    def _measure(self, texts: list[str]) -> Sequence[np.ndarray]:
        """A row for each text, with NaN where a value is undefined."""
        raise NotImplementedError

    def fit(self, rows: Dataset) -> None:
        values = self._measured(column(rows, "text"))[numbers(rows, "label") == HUMAN]
        self._typical = np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0)

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        return self._filled(self._measured(texts))

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / "typical.json", self._typical.tolist())

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._typical = np.array(read_json(folder / "typical.json"))

    def _filled(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self._typical, values)

    def _measured(self, texts: Sequence[str]) -> np.ndarray:
        def measure(new: list[str]) -> Sequence[np.ndarray]:
            rows = self._measure(new)
            current().tally(
                f"{self.node}: texts too short for a statistic, which is undefined and taken to be "
                "the median human's",
                [text for text, row in zip(new, rows, strict=True) if np.isnan(row).any()],
            )
            return rows

        return np.stack(per_text(self._memo_name(), texts, measure))


def mean_and_spread(values: np.ndarray) -> list[list[float]]:
    """Of each column, over the rows where it is defined."""
    defined = np.ma.masked_invalid(values)
    return [defined.mean(axis=0).filled(0).tolist(), defined.std(axis=0).filled(0).tolist()]


def standardised(values: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """0, which flags no one, where a value is undefined or where the humans did not vary."""
    is_known = (spreads > 1e-9) & ~np.isnan(values)
    return np.asarray(np.divide(values - means, spreads, np.zeros_like(values), where=is_known))
