"""The settings that all extractors on causal language models share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from tasklab.features.pretrained import Pretrained, Wanted
from tasklab.models.hub import MODEL, REVISION, Snapshot
from tasklab.models.lm.scorer import Scorer
from tasklab.models.lm.statistics import statistic
from tasklab.models.store import PRECISION
from tasklab.util.settings import setting, whole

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
